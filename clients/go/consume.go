package dray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// A Handler does the work for one message. If it returns nil the message is acked, along with any
// [Delivery.HandOff]. If it fails or panics the message is nacked, with the error's text as the
// reason; [RetryIn] and [Reject] make errors that choose otherwise.
//
// Its context is cancelled if the lease is lost, with [ErrLeaseGone] as the cause, or if a
// shutdown's grace runs out, with [ErrGraceOver]. What it returns is then ignored.
type Handler func(ctx context.Context, delivery *Delivery) error

// ErrGraceOver says that a handler was still running when a shutdown's grace ran out.
var ErrGraceOver = errors.New("dray: the shutdown's grace is over")

// ConsumeOptions shapes a pool of workers. Each field that is left out takes its default.
type ConsumeOptions struct {
	// Consumer is which of the topic's consumers reads. The default is "default".
	Consumer string
	// Workers is how many handlers run at once. The default is 8.
	Workers int
	// Lease is how long a message stays away if this process dies. The pool extends it for as long
	// as the handler runs. The default is the consumer's visibility timeout when the pool starts.
	Lease     time.Duration
	Partition Optional[int]
	// Grace is how long a shutdown lets handlers go on. The default is 30 s.
	Grace time.Duration
	// OnError hears of what the pool carries on through: failed requests, lost leases, refused
	// settlements and panics. Calls come one at a time, and the pool waits for each. The default
	// logs a warning with [slog].
	OnError func(error)
}

// Consume runs handler on the messages of topic until ctx ends. It then stops fetching, gives back
// what has not started, lets handlers finish within the grace, settles their messages, and returns
// nil, or [ErrGraceOver] if it had to cancel any.
//
// It retries passing faults for ever. A lasting one, such as a wrong password or a missing topic,
// shuts it down in the same way, and is returned.
func (c *Client) Consume(ctx context.Context, topic string, options ConsumeOptions, handler Handler) error {
	if options.Workers < 0 || options.Lease < 0 || options.Grace < 0 || handler == nil {
		return refuse(ErrInvalidRequest, "a pool needs a handler, and no option of it can be negative")
	}
	options.Consumer = cmp.Or(options.Consumer, "default")
	options.Workers = cmp.Or(options.Workers, 8)
	options.Grace = cmp.Or(options.Grace, 30*time.Second)
	if options.OnError == nil {
		options.OnError = func(err error) { slog.Warn("consuming from Dray", "topic", topic, "error", err) }
	}
	// The pool names the length in every request, and so needs no clock but its own.
	for failures := 1; options.Lease == 0; failures++ {
		consumer, err := c.Consumer(ctx, topic, options.Consumer)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil && consumer.VisibilityTimeout.Value <= 0:
			return errors.New("dray: the consumer shows no visibility timeout")
		case err == nil:
			options.Lease = consumer.VisibilityTimeout.Value
		case !judge(err).isPassing:
			return err
		default:
			options.OnError(err)
			sleep(ctx, c.backoff(failures))
		}
	}
	return newPool(ctx, c, topic, options, handler).run()
}

// RetryIn wraps a handler's error so that the message returns after delay, in place of the
// consumer's backoff. The cause may be nil.
func RetryIn(delay time.Duration, cause error) error {
	return &choice{action: ActionNack, delay: cmp.Or(delay, NoDelay), cause: cause}
}

// Reject wraps a handler's error so that the message becomes a dead letter at once. If the consumer
// has no dead-letter topic, it is nacked instead. The cause may be nil.
func Reject(cause error) error {
	return &choice{action: ActionReject, cause: cause}
}

type choice struct {
	action Action
	delay  time.Duration
	cause  error
}

func (c *choice) Unwrap() error { return c.cause }

func (c *choice) Error() string {
	if c.cause == nil {
		return "the handler chose to " + string(c.action)
	}
	return c.cause.Error()
}

// settlementFor turns what a handler returned into what Dray is told.
func settlementFor(delivery *Delivery, err error) Settlement {
	if err == nil {
		return Settlement{ReceiptHandle: delivery.ReceiptHandle, HandOffs: delivery.handOffs}
	}
	chosen := &choice{action: ActionNack}
	errors.As(err, &chosen)
	return Settlement{
		ReceiptHandle: delivery.ReceiptHandle, Action: chosen.action, Delay: chosen.delay,
		Reason: fmt.Sprint(err), // which outlives an Error method that panics
	}
}

// A PanicError is a handler's panic, as OnError hears of it.
type PanicError struct {
	Value any // nil if the handler called runtime.Goexit
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }

// guard calls done with the result of work, however that ends.
func guard(work func() error, done func(error)) {
	var err error
	hasReturned := false
	defer func() {
		if !hasReturned {
			err = &PanicError{Value: recover(), Stack: debug.Stack()}
		}
		done(err)
	}()
	err = work()
	hasReturned = true
}
