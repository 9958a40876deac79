package dray

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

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
	if len(wire.Headers)+len(wire.HeaderTypes) > 0 {
		send = c.sendBatch // as HTTP headers they would lose their case and their spaces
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
		return nil, refuse(ErrTooLarge, "the batch has %d messages, over the limit of %d",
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
	for i := range batch {
		if batch[i].ID == "" && c.config.NoAutoIDs {
			effect = onceOnly
		} else if batch[i].ID == "" {
			batch[i].ID, isAutomatic[i] = rand.Text(), true
		}
	}

	var duplicates []int
	err := c.retry(ctx, effect, func(to *node, isUncertain bool) (err error) {
		duplicates, err = send(ctx, to, topic, batch)
		if errors.Is(err, ErrOwnerDown) && !isUncertain {
			// Nothing is stored, and another id may lead to a partition whose owner is up.
			for i := range batch {
				if isAutomatic[i] && batch[i].Key == nil && !batch[i].Partition.IsSet {
					batch[i].ID = rand.Text()
				}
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
