package dray

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
)

// Percent-encoded, a longer key might not fit in a request's head.
const maxKeyInQuery = 512

// Produced is the answer to a produce.
type Produced struct {
	// ID is the message's own, or the one that it was given.
	ID string
	// Duplicate says that an earlier call stored a message with the caller's ID, or perhaps an
	// earlier try of this call. It is never set for an automatic ID.
	Duplicate bool
}

// Produce stores message in topic, and returns once that is synced to disk.
func (c *Client) Produce(ctx context.Context, topic string, message Message) (Produced, error) {
	wire, err := message.wire()
	if err != nil {
		return Produced{}, err
	}
	send := c.sendAlone
	// As HTTP headers, a message's would lose their case and their spaces.
	if len(wire.Headers)+len(wire.HeaderTypes) > 0 || len(wire.Key) > maxKeyInQuery {
		send = c.sendBatch
	}
	results, err := c.produce(ctx, topic, []wireMessage{wire}, send)
	if err != nil {
		return Produced{}, err
	}
	return results[0], nil
}

// ProduceBatch stores messages in one request, and returns a result for each. It refuses more than
// 1,000 of them, or more than fit in 16 MiB as base64.
func (c *Client) ProduceBatch(ctx context.Context, topic string, messages []Message) ([]Produced, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	if len(messages) > maxItems {
		return nil, refuse(ErrInvalidRequest, "the batch has %d messages, over the limit of %d",
			len(messages), maxItems)
	}
	batch := make([]wireMessage, len(messages))
	for i, message := range messages {
		var err error
		if batch[i], err = message.wire(); err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
	}
	return c.produce(ctx, topic, batch, c.sendBatch)
}

// A sender makes one try at storing batch, and returns the indexes of its duplicates.
type sender func(ctx context.Context, to *node, topic string, batch []wireMessage) ([]int, error)

func (c *Client) produce(ctx context.Context, topic string, batch []wireMessage, send sender) ([]Produced, error) {
	effect := idempotent
	isAutomatic := make([]bool, len(batch))
	var movable []*wireMessage // those that nothing but an automatic ID ties to a partition
	for i := range batch {
		if batch[i].ID == "" && c.config.NoAutoIDs {
			effect = onceOnly
		} else if batch[i].ID == "" {
			batch[i].ID, isAutomatic[i] = rand.Text(), true
			if batch[i].Key == nil && !batch[i].Partition.IsSet {
				movable = append(movable, &batch[i])
			}
		}
	}

	var duplicates []int
	err := c.retry(ctx, effect, func(to *node, isUncertain bool) (err error) {
		duplicates, err = send(ctx, to, topic, batch)
		// Dray remembers IDs by partition, so a message may move only while nothing can be stored.
		if errors.Is(err, ErrOwnerDown) && !isUncertain && len(movable) > 0 {
			partition := c.livePartition(ctx, to, topic)
			for _, message := range movable {
				message.ID, message.Partition = rand.Text(), partition
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	results := make([]Produced, len(batch))
	for i := range batch {
		results[i] = Produced{batch[i].ID, !isAutomatic[i] && slices.Contains(duplicates, i)}
	}
	return results, nil
}

// livePartition draws one of those whose owners the node can reach. If it learns of none, new IDs
// must find one by chance.
func (c *Client) livePartition(ctx context.Context, ask *node, topic string) Optional[int] {
	var described Topic
	err := c.send(ctx, ask, &request{method: http.MethodGet, path: route("/v1/topics/%s", topic), answer: &described})
	live := slices.DeleteFunc(described.PartitionStats, func(p PartitionStats) bool { return p.Status != "ok" })
	if err != nil || len(live) == 0 {
		return Optional[int]{}
	}
	return Set(live[mathrand.N(len(live))].Index)
}

func (c *Client) sendAlone(ctx context.Context, to *node, topic string, batch []wireMessage) ([]int, error) {
	message := batch[0]
	r := request{
		method: http.MethodPost, path: route("/v1/topics/%s/produce", topic),
		query: message.query(), body: message.Payload,
	}
	if message.ID != "" {
		r.query.Set("id", message.ID)
	}
	err := c.send(ctx, to, &r)
	if r.answerHeader.Get("X-Dray-Duplicate") == "true" {
		return []int{0}, err
	}
	return nil, err
}

func (c *Client) sendBatch(ctx context.Context, to *node, topic string, batch []wireMessage) ([]int, error) {
	body, err := encodeBody(map[string]any{"messages": batch})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Accepted   int
		Duplicates []int
	}
	err = c.send(ctx, to, &request{
		method: http.MethodPost, path: route("/v1/topics/%s/produce/batch", topic),
		body: body, answer: &answer,
	})
	if err == nil && answer.Accepted != len(batch) {
		err = &connectionError{fmt.Errorf("%s accepted %d of %d messages", to.url, answer.Accepted, len(batch))}
	}
	return answer.Duplicates, err
}
