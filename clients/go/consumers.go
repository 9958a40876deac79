package dray

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

// A Position is a place in a topic: [Earliest], [Latest] or [At] a time.
type Position struct{ value any }

// The two ends of a topic.
var (
	Earliest = Position{"earliest"}
	Latest   = Position{"latest"}
)

// At is the position of the first message that was stored at or after a time.
func At(when time.Time) Position { return Position{max(when.UnixMilli(), 0)} }

// MarshalJSON implements [json.Marshaler].
func (p Position) MarshalJSON() ([]byte, error) { return json.Marshal(p.value) }

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Position) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &p.value) }

// ConsumerSettings are described in Dray's administrative API. One that is left out takes its
// default in a new consumer, and stays as it is in an altered one.
type ConsumerSettings struct {
	// Start is only for a new consumer. The default is Earliest.
	Start    Position                `json:"start,omitzero"`
	Filter   Optional[string]        `json:"filter,omitzero"`
	Paused   Optional[bool]          `json:"paused,omitzero"`
	Inactive Optional[time.Duration] `json:"inactive_ms,omitzero"`
	DeliverySettings
}

// A Consumer reads a topic with its own position, leases and retry settings.
type Consumer struct {
	Name      string `json:"name"`
	Topic     string `json:"topic"`
	Ephemeral bool   `json:"ephemeral"`
	ConsumerSettings
	Counts       Counts `json:"counts"`
	WaitingPolls int    `json:"waiting_polls"`
	// StalledBy says why a consumer that has messages is not moving.
	StalledBy string `json:"stalled_by"`
	// Partial says that a node did not report, so the counts lack its partitions.
	Partial bool `json:"partial"`
}

// Counts are the messages that a consumer has yet to settle.
type Counts struct {
	Ready, Leased, Delayed, Blocked int64
	OldestReadyAge                  Optional[time.Duration] `json:"oldest_ready_age_ms"`
}

// CreateConsumer adds a consumer to topic. With an empty name it is ephemeral, and Dray names it.
func (c *Client) CreateConsumer(ctx context.Context, topic, name string, settings ConsumerSettings) (Consumer, error) {
	r := request{
		method: http.MethodPost, path: route("/v1/topics/%s/consumers", topic),
		effect: idempotent, doneIf: ErrConsumerExists, // a spare ephemeral one soon expires
	}
	consumer, err := fetch[Consumer](ctx, c, r, struct {
		Name string `json:"name,omitzero"`
		ConsumerSettings
	}{name, settings})
	if err == nil && consumer.Name == "" { // it was made by a try whose answer was lost
		return c.Consumer(ctx, topic, name)
	}
	return consumer, err
}

// EnsureConsumer creates a consumer unless it exists. One that exists keeps the settings that it has.
func (c *Client) EnsureConsumer(ctx context.Context, topic, name string, settings ConsumerSettings) (Consumer, error) {
	consumer, err := c.Consumer(ctx, topic, name)
	if errors.Is(err, ErrConsumerNotFound) {
		consumer, err = c.CreateConsumer(ctx, topic, name, settings)
	}
	if errors.Is(err, ErrConsumerExists) {
		return c.Consumer(ctx, topic, name)
	}
	return consumer, err
}

// Consumer describes a consumer, with its counts.
func (c *Client) Consumer(ctx context.Context, topic, name string) (Consumer, error) {
	return fetch[Consumer](ctx, c, request{method: http.MethodGet, path: consumerRoute(topic, name)}, nil)
}

// Consumers lists the consumers of topic, by name.
func (c *Client) Consumers(ctx context.Context, topic string) ([]Consumer, error) {
	r := request{method: http.MethodGet, path: route("/v1/topics/%s/consumers", topic)}
	answer, err := fetch[struct{ Consumers []Consumer }](ctx, c, r, nil)
	return answer.Consumers, err
}

// AlterConsumer applies all of the settings that are given, or none.
func (c *Client) AlterConsumer(ctx context.Context, topic, name string, settings ConsumerSettings) (Consumer, error) {
	r := request{method: http.MethodPatch, path: consumerRoute(topic, name), effect: idempotent}
	return fetch[Consumer](ctx, c, r, settings)
}

// Seek moves a consumer back or forward, and ends its leases. A seek to Latest is not repeated once
// it may have taken effect, as that could skip newer messages.
func (c *Client) Seek(ctx context.Context, topic, name string, to Position) error {
	r := request{method: http.MethodPost, path: consumerRoute(topic, name) + "/seek", effect: idempotent}
	if to == Latest {
		r.effect = onceOnly
	}
	return c.call(ctx, r, ConsumerSettings{Start: to})
}

// DeleteConsumer deletes a consumer, and ends its leases.
func (c *Client) DeleteConsumer(ctx context.Context, topic, name string) error {
	return c.call(ctx, request{
		method: http.MethodDelete, path: consumerRoute(topic, name),
		effect: idempotent, doneIf: ErrConsumerNotFound,
	}, nil)
}

func consumerRoute(topic, name string) string {
	return route("/v1/topics/%s/consumers/%s", topic, name)
}
