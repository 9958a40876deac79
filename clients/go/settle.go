package dray

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// An Action is what to do with a lease. The methods of [Delivery] describe each.
type Action string

// The actions of a [Settlement].
const (
	ActionAck     Action = "ack"
	ActionNack    Action = "nack"
	ActionExtend  Action = "extend"
	ActionRelease Action = "release"
	ActionReject  Action = "reject"
)

// A Settlement is one item of [Client.Settle].
type Settlement struct {
	ReceiptHandle string
	Action        Action        // the default is ActionAck
	HandOffs      []HandOff     // for an ack
	Delay         time.Duration // for a nack
	Reason        string        // for a nack or a reject; cut to 1,024 bytes
	Lease         time.Duration // for an extend
}

// A HandOff is a message that is stored along with an ack. The lease keeps it from being stored
// twice, so it gets no automatic ID.
type HandOff struct {
	Topic   string
	Message Message
}

// Settle settles up to 1,000 leases of topic in one request. Each succeeds or fails alone, and has
// its error, or nil, at the same index of the result.
func (c *Client) Settle(ctx context.Context, topic string, settlements ...Settlement) []error {
	items := make([]*item, len(settlements))
	var open []*item
	for i, settlement := range settlements {
		if items[i] = newItem(settlement); items[i].err == nil {
			open = append(open, items[i])
		}
	}

	var err error
	if len(open) > maxItems {
		err = refuse(ErrInvalidRequest, "%d settlements are over the limit of %d", len(open), maxItems)
	} else if len(open) > 0 {
		// Each item keeps its own account of what may have taken effect.
		err = c.retry(ctx, readOnly, func(to *node, _ bool) error {
			if _, err := c.exchange(ctx, to, topic, open, nil); err != nil {
				return err
			}
			open = slices.DeleteFunc(open, func(it *item) bool { return !judge(it.err).isPassing })
			if len(open) > 0 {
				return open[0].err
			}
			return nil
		})
	}
	for _, it := range open {
		if it.err == nil || ctx.Err() != nil {
			it.err = err
		}
	}

	results := make([]error, len(items))
	for i, it := range items {
		if results[i] = it.err; it.err != nil && it.isUncertain && it.action != ActionExtend {
			results[i] = outcomeUnknown(it.err)
		}
	}
	return results
}

// An item is a settlement that is ready to send, with what its tries have shown.
type item struct {
	action      Action
	handOffs    int
	encoded     json.RawMessage
	err         error // of the last try, or why there can be none
	isUncertain bool  // some try may have taken effect
}

func newItem(s Settlement) *item {
	it := &item{action: cmp.Or(s.Action, ActionAck), handOffs: len(s.HandOffs)}
	if it.handOffs > maxItems {
		it.err = refuse(ErrInvalidRequest, "%d hand-offs are over the limit of %d", it.handOffs, maxItems)
		return it
	}
	produce := make([]wireMessage, it.handOffs)
	for i, handOff := range s.HandOffs {
		if produce[i], it.err = handOff.Message.wire(); it.err != nil {
			return it
		}
		produce[i].Topic = handOff.Topic
	}
	it.encoded, it.err = encodeBody(struct {
		ReceiptHandle string                  `json:"receipt_handle"`
		Action        Action                  `json:"action,omitzero"`
		Produce       []wireMessage           `json:"produce,omitempty"`
		Delay         Optional[time.Duration] `json:"delay_ms,omitzero"`
		Reason        string                  `json:"reason,omitzero"`
		LeaseMS       int64                   `json:"lease_ms,omitzero"`
	}{s.ReceiptHandle, s.Action, produce, delayOf(s.Delay), cutReason(s.Reason), milliseconds(s.Lease)})
	return it
}

func cutReason(reason string) string {
	reason = strings.ToValidUTF8(reason, "\uFFFD")
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}

// record takes in how a try ended for the item.
func (it *item) record(err error) {
	if it.isUncertain && it.action != ActionExtend && errors.Is(err, ErrLeaseGone) {
		// Most likely the earlier try ended the lease. If it lapsed instead, the message comes
		// again, which is harmless unless the caller counts on a hand-off being stored.
		err = nil
		if it.handOffs > 0 {
			err = refuse(ErrOutcomeUnknown, "the lease is over, and the hand-off may have been stored")
		}
	}
	it.err = err
	it.isUncertain = it.isUncertain || judge(err).isUncertain
}

type wireConsume struct {
	Consumer  string        `json:"consumer,omitzero"`
	Max       int           `json:"max,omitzero"`
	MaxPerKey int           `json:"max_per_key,omitzero"`
	WaitMS    int64         `json:"wait_ms,omitzero"`
	LeaseMS   int64         `json:"lease_ms,omitzero"`
	Partition Optional[int] `json:"partition,omitzero"`
	Encoding  string        `json:"encoding"`
}

type settleAnswer struct {
	Results      []Error      `json:"results"`
	Messages     []wireRecord `json:"messages"`
	ConsumeError *Error       `json:"consume_error"`
}

// exchange makes one try at settling items, and then at leasing next unless that is nil. Each item
// records its outcome. The error is the whole request's, or else that of the leasing.
func (c *Client) exchange(ctx context.Context, to *node, topic string, items []*item, next *ReceiveOptions) ([]*Delivery, error) {
	var answer settleAnswer
	r, err := settleRequest(topic, items, next)
	if err == nil {
		r.answer = &answer
		err = c.send(ctx, to, &r)
	}
	if err == nil && len(answer.Results) != len(items) {
		err = &connectionError{fmt.Errorf("%s gave %d results for %d items", to.url, len(answer.Results), len(items))}
	}
	for i, it := range items {
		if err == nil && answer.Results[i].Status != http.StatusNoContent {
			it.record(&answer.Results[i])
		} else {
			it.record(err)
		}
	}
	if err != nil {
		return nil, err
	}
	if answer.ConsumeError != nil {
		answer.ConsumeError.Status = statusOfConsumeError(answer.ConsumeError.Code)
		return nil, answer.ConsumeError
	}

	deliveries := make([]*Delivery, len(answer.Messages))
	for i, wire := range answer.Messages {
		record, err := wire.record()
		if err != nil {
			return nil, err
		}
		deliveries[i] = &Delivery{
			Record: record, Deliveries: wire.Deliveries, ReceiptHandle: wire.ReceiptHandle, client: c,
		}
	}
	return deliveries, nil
}

func settleRequest(topic string, items []*item, next *ReceiveOptions) (r request, err error) {
	r = request{method: http.MethodPost, path: route("/v1/topics/%s/settle", topic)}
	var body struct {
		Settle  []json.RawMessage `json:"settle,omitempty"`
		Consume *wireConsume      `json:"consume,omitzero"`
	}
	for _, it := range items {
		body.Settle = append(body.Settle, it.encoded)
	}
	if next != nil {
		r.wait = max(next.Wait, 0)
		body.Consume = &wireConsume{
			next.Consumer, next.Max, next.MaxPerKey, milliseconds(r.wait), milliseconds(next.Lease),
			next.Partition, "base64",
		}
	}
	r.body, err = encodeBody(body)
	return r, err
}

// A consume_error has no status of its own, and retries go by the status.
func statusOfConsumeError(code Code) int {
	switch code {
	case ErrInvalidRequest:
		return http.StatusBadRequest
	case ErrUnauthenticated:
		return http.StatusUnauthorized
	case ErrForbidden:
		return http.StatusForbidden
	case ErrTopicNotFound, ErrConsumerNotFound:
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable
}
