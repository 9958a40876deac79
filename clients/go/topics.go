package dray

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"time"
)

// DeliverySettings are those that a consumer has, and a topic has for its default consumer.
type DeliverySettings struct {
	VisibilityTimeout       Optional[time.Duration]   `json:"visibility_timeout_ms,omitzero"`
	MaxInFlightPerPartition Optional[int]             `json:"max_in_flight_per_partition,omitzero"`
	Backoff                 Optional[[]time.Duration] `json:"backoff_ms,omitzero"`
	MaxDeliveries           Optional[int]             `json:"max_deliveries,omitzero"`
	OnExhausted             string                    `json:"on_exhausted,omitzero"` // "dead_letter" or "drop"
	DeadLetterTopic         Optional[string]          `json:"dead_letter_topic,omitzero"`
}

// TopicSettings are described in Dray's administrative API. One that is left out takes its default
// in a new topic, and stays as it is in an altered one.
type TopicSettings struct {
	Partitions int `json:"partitions,omitzero"`
	DeliverySettings
	RetentionPolicy string                  `json:"retention_policy,omitzero"` // "age" or "acked"
	Retention       Optional[time.Duration] `json:"retention_ms,omitzero"`
	RetentionBytes  Optional[int64]         `json:"retention_bytes,omitzero"`
	MaxAge          Optional[time.Duration] `json:"max_age_ms,omitzero"`
	MaxMessageBytes Optional[int]           `json:"max_message_bytes,omitzero"`
	TTL             Optional[time.Duration] `json:"ttl_ms,omitzero"`
	Delay           Optional[time.Duration] `json:"delay_ms,omitzero"`
	DedupeWindow    Optional[time.Duration] `json:"dedupe_window_ms,omitzero"`
	DedupeByKey     Optional[bool]          `json:"dedupe_by_key,omitzero"`
	Schema          json.RawMessage         `json:"schema,omitempty"`

	// These are fixed when the topic is created.
	Ordered       bool   `json:"ordered,omitzero"`
	DeliveryRules string `json:"delivery_rules,omitzero"` // "dray" or "sqs"
	Parent        string `json:"parent,omitzero"`
}

// A Topic is a topic as Dray shows it. Only [Client.Topic] fills the fields from Counts on.
type Topic struct {
	Name  string `json:"name"`
	ID    string `json:"id"`
	Owner string `json:"owner"`
	TopicSettings
	Children []string `json:"children"`

	Counts         Counts           `json:"counts"` // of the default consumer
	Scheduled      int64            `json:"scheduled"`
	SchemaVersion  int              `json:"schema_version"`
	PartitionStats []PartitionStats `json:"partition_stats"`
	// Partial says that a node did not report, so the counts lack its partitions.
	Partial bool `json:"partial"`
}

// PartitionStats describes one partition's log.
type PartitionStats struct {
	Index         int    `json:"index"`
	OldestOffset  int64  `json:"oldest_offset"`
	HighWatermark int64  `json:"high_watermark"`
	SizeBytes     int64  `json:"size_bytes"`
	OwnerNode     string `json:"owner_node"`
	Status        string `json:"status"` // "ok", or "owner_unavailable" with zeros above
}

// CreateTopic creates a topic. If the name is taken, that is [ErrTopicExists].
func (c *Client) CreateTopic(ctx context.Context, name string, settings TopicSettings) (Topic, error) {
	r := request{method: http.MethodPost, path: "/v1/topics", effect: idempotent, doneIf: ErrTopicExists}
	topic, err := fetch[Topic](ctx, c, r, struct {
		Name string `json:"name"`
		TopicSettings
	}{name, settings})
	if err == nil && topic.Name == "" { // it was made by a try whose answer was lost
		return c.Topic(ctx, name)
	}
	return topic, err
}

// EnsureTopic creates a topic unless it exists. One that exists keeps the settings that it has.
func (c *Client) EnsureTopic(ctx context.Context, name string, settings TopicSettings) (Topic, error) {
	// It looks first, so that a user who may not create can still start up.
	topic, err := c.Topic(ctx, name)
	if errors.Is(err, ErrTopicNotFound) {
		topic, err = c.CreateTopic(ctx, name, settings)
	}
	if errors.Is(err, ErrTopicExists) {
		return c.Topic(ctx, name)
	}
	return topic, err
}

// Topic describes a topic, with its counts.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	return fetch[Topic](ctx, c, request{method: http.MethodGet, path: route("/v1/topics/%s", name)}, nil)
}

// Topics yields the topics that the user can read, by name.
func (c *Client) Topics(ctx context.Context) iter.Seq2[Topic, error] {
	return paged[Topic](ctx, c, "/v1/topics", nil)
}

// AlterTopic applies all of the settings that are given, or none.
func (c *Client) AlterTopic(ctx context.Context, name string, settings TopicSettings) (Topic, error) {
	r := request{method: http.MethodPatch, path: route("/v1/topics/%s", name), effect: idempotent}
	return fetch[Topic](ctx, c, r, settings)
}

// PurgeTopic drops every message of a topic. It is not repeated once it may have taken effect,
// as that could drop newer ones.
func (c *Client) PurgeTopic(ctx context.Context, name string) error {
	r := request{method: http.MethodPost, path: route("/v1/topics/%s/purge", name), effect: onceOnly}
	return c.call(ctx, r, nil)
}

// DeleteTopic deletes a topic, with its messages and its consumers.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	return c.call(ctx, request{
		method: http.MethodDelete, path: route("/v1/topics/%s", name),
		effect: idempotent, doneIf: ErrTopicNotFound,
	}, nil)
}

// RedriveOptions narrows a redrive. The zero value sends up to 10,000 letters back.
type RedriveOptions struct {
	Limit int
	// Key moves only the letters that have it.
	Key string
	// To makes the letters ordinary messages of this topic instead.
	To string
}

// Redriven is the answer to a redrive.
type Redriven struct {
	Moved, Remaining int64
	Partial          bool // a node was left out
}

// Redrive moves dead letters out of topic, each back to the consumer that failed it.
func (c *Client) Redrive(ctx context.Context, topic string, options RedriveOptions) (Redriven, error) {
	body := struct {
		Limit       int    `json:"limit,omitzero"`
		To          string `json:"to,omitzero"`
		Key         []byte `json:"key,omitzero"`
		KeyEncoding string `json:"key_encoding,omitzero"`
	}{Limit: options.Limit, To: options.To}
	if options.Key != "" {
		body.Key, body.KeyEncoding = []byte(options.Key), "base64"
	}
	r := request{method: http.MethodPost, path: route("/v1/topics/%s/redrive", topic), effect: onceOnly}
	return fetch[Redriven](ctx, c, r, body)
}
