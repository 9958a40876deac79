package dray

import (
	"bytes"
	"context"
	"maps"
	"sync/atomic"
	"time"
)

// ReceiveOptions says which messages to lease. The zero value takes one, if one is ready.
type ReceiveOptions struct {
	// Consumer is which of the topic's consumers reads. The default is "default".
	Consumer string
	// Max is the most messages to take, up to 1,000. It does not wait to fill that.
	Max int
	// MaxPerKey allows a run of so many messages of one key, on an ordered topic.
	MaxPerKey int
	// Wait is how long to wait for a first message. Dray shortens it, usually to 10 s.
	Wait time.Duration
	// Lease replaces the consumer's visibility timeout.
	Lease     time.Duration
	Partition Optional[int]
}

// Receive leases messages, which the caller then settles. It returns none if none came in time.
func (c *Client) Receive(ctx context.Context, topic string, options ReceiveOptions) ([]*Delivery, error) {
	var deliveries []*Delivery
	err := c.retry(ctx, readOnly, func(to *node, _ bool) (err error) {
		deliveries, err = c.exchange(ctx, to, topic, nil, &options)
		return err
	})
	return deliveries, err
}

// A Delivery is a message on a lease. Once that is over, its methods fail with [ErrLeaseGone].
type Delivery struct {
	Record
	// Deliveries is 1 the first time that the message is delivered.
	Deliveries    int
	ReceiptHandle string

	client    *Client
	handOffs  []HandOff
	isSettled atomic.Bool
}

// HandOff adds messages for topic to d's ack, whether [Delivery.Ack] or a pool sends it. They and
// the ack are one write: all of it happens or none. It copies the messages, so their buffers can
// be used again. It is not safe for concurrent use.
func (d *Delivery) HandOff(topic string, messages ...Message) {
	for _, message := range messages {
		message.Payload = bytes.Clone(message.Payload)
		message.Headers, message.HeaderTypes = maps.Clone(message.Headers), maps.Clone(message.HeaderTypes)
		d.handOffs = append(d.handOffs, HandOff{topic, message})
	}
}

// Ack says that the message is done.
func (d *Delivery) Ack(ctx context.Context) error {
	return d.settle(ctx, Settlement{Action: ActionAck, HandOffs: d.handOffs})
}

// Nack says that this delivery failed. The message returns after delay, or if that is 0 after the
// consumer's backoff.
func (d *Delivery) Nack(ctx context.Context, delay time.Duration, reason string) error {
	return d.settle(ctx, Settlement{Action: ActionNack, Delay: delay, Reason: reason})
}

// Extend starts the lease again, for that long, or if it is 0 for the consumer's length.
func (d *Delivery) Extend(ctx context.Context, lease time.Duration) error {
	return d.settle(ctx, Settlement{Action: ActionExtend, Lease: lease})
}

// Release gives the message back at once, and this delivery is not counted.
func (d *Delivery) Release(ctx context.Context) error {
	return d.settle(ctx, Settlement{Action: ActionRelease})
}

// Reject makes the message a dead letter. Without a dead-letter topic that is [ErrConflict].
func (d *Delivery) Reject(ctx context.Context, reason string) error {
	return d.settle(ctx, Settlement{Action: ActionReject, Reason: reason})
}

func (d *Delivery) settle(ctx context.Context, settlement Settlement) error {
	settlement.ReceiptHandle = d.ReceiptHandle
	// The mark comes first, lest a pool take the end of the lease for its loss.
	isFirst := settlement.Action != ActionExtend && d.isSettled.CompareAndSwap(false, true)
	err := d.client.Settle(ctx, d.Topic, settlement)[0]
	if err != nil && isFirst {
		d.isSettled.Store(false)
	}
	return err
}
