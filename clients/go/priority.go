package dray

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

const maxPriorityItems = 10_000

// A PriorityQueue holds work that comes round again. The lowest score leaves first, and an ack puts
// a message back. In a request a score of 0 means none; for rank 0, give a negative one.
type PriorityQueue struct {
	client *Client
	path   string
}

// PriorityQueue returns the queue of that name, which needs no creating.
func (c *Client) PriorityQueue(name string) PriorityQueue {
	return PriorityQueue{c, route("/v1/priority/%s", name)}
}

// PriorityCounts describes a priority queue.
type PriorityCounts struct {
	Name                    string
	Waiting, Pulled, Locked int64
	MaxElements             int64 `json:"max_elements"`
}

// PriorityQueues yields the queues whose names begin with prefix.
func (c *Client) PriorityQueues(ctx context.Context, prefix string) iter.Seq2[PriorityCounts, error] {
	return paged[PriorityCounts](ctx, c, "/v1/priority", url.Values{"prefix": {prefix}})
}

// A PriorityMessage is what is added to a priority queue. Only its ID is needed.
type PriorityMessage struct {
	ID          string            `json:"id"`
	Payload     []byte            `json:"payload,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	Description string            `json:"description,omitzero"`
	// Score defaults to the present time, in Unix milliseconds.
	Score float64       `json:"score,omitzero"`
	TTL   time.Duration `json:"-"`
	// Rescore gives the Score to a message that exists and is waiting, too.
	Rescore bool `json:"rescore,omitzero"`
}

// A PriorityRecord is a message as a priority queue holds it.
type PriorityRecord struct {
	ID         string
	Payload    []byte
	Metadata   map[string]string
	Score      float64
	Breakpoint string
	// Diagnostics counts how the message has been settled.
	Diagnostics struct {
		Acks, Nacks      int64
		ConsecutiveAcks  int64 `json:"consecutive_acks"`
		ConsecutiveNacks int64 `json:"consecutive_nacks"`
	}

	// A pull leaves these out.
	Description string
	State       string // "waiting", "pulled" or "locked"
	Rank        float64
}

// Added is the answer to an add. A message that an unanswered try stored is in neither count.
type Added struct{ Created, Updated int }

// Add adds up to 10,000 messages, or updates those whose IDs exist.
func (q PriorityQueue) Add(ctx context.Context, messages ...PriorityMessage) (Added, error) {
	type wire struct {
		PriorityMessage
		PayloadEncoding string `json:"payload_encoding,omitzero"`
		TTLMS           int64  `json:"ttl_ms,omitzero"`
	}
	list := make([]wire, len(messages))
	for i, m := range messages {
		if !utf8.ValidString(m.ID) || !utf8.ValidString(m.Description) || !isText(m.Metadata) {
			return Added{}, refuse(ErrInvalidRequest, "message %d: all but the payload must be UTF-8", i)
		}
		list[i] = wire{PriorityMessage: m, TTLMS: milliseconds(m.TTL)}
		if len(m.Payload) > 0 {
			list[i].PayloadEncoding = "base64"
		}
	}
	return postList[Added](ctx, q, "/add", idempotent, "messages", list)
}

// PullOptions says which messages to pull. The zero value takes one, if one is waiting.
type PullOptions struct {
	Max                int
	MinScore, MaxScore float64
	// Lease defaults to 5 minutes, and cannot be extended.
	Lease time.Duration
	Wait  time.Duration
}

// Pull takes the messages of lowest rank.
func (q PriorityQueue) Pull(ctx context.Context, options PullOptions) ([]PriorityRecord, error) {
	r := request{method: http.MethodPost, path: q.path + "/pull", wait: max(options.Wait, 0)}
	answer, err := fetch[priorityRecords](ctx, q.client, r, map[string]any{
		"max": options.Max, "min_score": options.MinScore, "max_score": options.MaxScore,
		"lease_ms": milliseconds(options.Lease), "wait_ms": milliseconds(r.wait), "encoding": "base64",
	})
	return answer.Messages, err
}

type priorityRecords struct{ Messages []PriorityRecord }

// A PrioritySettlement puts a pulled message back. Only its ID is needed.
type PrioritySettlement struct {
	ID string `json:"id"`
	// Score defaults to the time at which it waits again after an ack, and to 0 after a nack.
	Score float64 `json:"score,omitzero"`
	// Lock makes it rest for so long first.
	Lock   time.Duration `json:"-"`
	Remove bool          `json:"remove,omitzero"`
	// Breakpoint is for its next worker. Each ack replaces it.
	Breakpoint string `json:"breakpoint,omitzero"`
	Reason     string `json:"reason,omitzero"`
}

// Ack puts messages back as done, and reports for each whether it was pulled. There is no receipt,
// so a repeat could settle another worker's pull. It is therefore not repeated once it may have
// taken effect, unless it only removes.
func (q PriorityQueue) Ack(ctx context.Context, settlements ...PrioritySettlement) ([]bool, error) {
	return q.settle(ctx, "/ack", settlements)
}

// Nack puts messages back as failed, and is otherwise like [PriorityQueue.Ack].
func (q PriorityQueue) Nack(ctx context.Context, settlements ...PrioritySettlement) ([]bool, error) {
	return q.settle(ctx, "/nack", settlements)
}

func (q PriorityQueue) settle(ctx context.Context, action string, settlements []PrioritySettlement) ([]bool, error) {
	type wire struct {
		PrioritySettlement
		LockMS int64 `json:"lock_ms,omitzero"`
	}
	effect := idempotent
	list := make([]wire, len(settlements))
	for i, s := range settlements {
		if !utf8.ValidString(s.ID) || !utf8.ValidString(s.Breakpoint) {
			return nil, refuse(ErrInvalidRequest, "message %d: the id and the breakpoint must be UTF-8", i)
		}
		list[i] = wire{s, milliseconds(s.Lock)}
		if !s.Remove {
			effect = onceOnly
		}
	}
	answer, err := postList[struct{ Results []struct{ Success bool } }](ctx, q, action, effect, "messages", list)
	var successes []bool
	for _, result := range answer.Results {
		successes = append(successes, result.Success)
	}
	return successes, err
}

// Remove removes messages in any state, and returns how many its last try found.
func (q PriorityQueue) Remove(ctx context.Context, ids ...string) (int, error) {
	if i := slices.IndexFunc(ids, func(id string) bool { return !utf8.ValidString(id) }); i >= 0 {
		return 0, refuse(ErrInvalidRequest, "id %d is not UTF-8", i)
	}
	answer, err := postList[struct{ Removed int }](ctx, q, "/remove", idempotent, "ids", ids)
	return answer.Removed, err
}

func postList[A, T any](ctx context.Context, q PriorityQueue, action string, effect effect, field string, list []T) (answer A, err error) {
	if len(list) > maxPriorityItems {
		return answer, refuse(ErrInvalidRequest, "%d messages are over the limit of %d", len(list), maxPriorityItems)
	}
	if len(list) == 0 {
		return answer, nil
	}
	r := request{method: http.MethodPost, path: q.path + action, effect: effect}
	return fetch[A](ctx, q.client, r, map[string]any{field: list})
}

// Get shows a message in any state. If there is none, that is [ErrNotFound].
func (q PriorityQueue) Get(ctx context.Context, id string) (PriorityRecord, error) {
	return fetch[PriorityRecord](ctx, q.client, request{
		method: http.MethodGet, path: q.path + route("/messages/%s", id),
		query: url.Values{"encoding": {"base64"}},
	}, nil)
}

// PeekOptions says which messages to show. The zero value shows the first 100.
type PeekOptions struct {
	Max                int
	MinScore, MaxScore float64
}

// Peek shows the waiting messages by rank, and takes none.
func (q PriorityQueue) Peek(ctx context.Context, options PeekOptions) ([]PriorityRecord, error) {
	query := url.Values{
		"min_score": {strconv.FormatFloat(options.MinScore, 'f', -1, 64)},
		"max_score": {strconv.FormatFloat(options.MaxScore, 'f', -1, 64)},
		"encoding":  {"base64"},
	}
	if options.Max != 0 {
		query.Set("max", fmt.Sprint(options.Max))
	}
	r := request{method: http.MethodGet, path: q.path + "/messages", query: query}
	answer, err := fetch[priorityRecords](ctx, q.client, r, nil)
	return answer.Messages, err
}

// Counts describes the queue.
func (q PriorityQueue) Counts(ctx context.Context) (PriorityCounts, error) {
	return fetch[PriorityCounts](ctx, q.client, request{method: http.MethodGet, path: q.path}, nil)
}

// SetLimit has Dray evict what the queue holds beyond maxElements. 0 takes the limit away.
func (q PriorityQueue) SetLimit(ctx context.Context, maxElements int64) (PriorityCounts, error) {
	r := request{method: http.MethodPatch, path: q.path, effect: idempotent}
	return fetch[PriorityCounts](ctx, q.client, r, map[string]any{"max_elements": maxElements})
}

// Delete removes every message, and the limit. It is not repeated once it may have taken effect,
// as that could remove newer ones.
func (q PriorityQueue) Delete(ctx context.Context) error {
	return q.client.call(ctx, request{method: http.MethodDelete, path: q.path, effect: onceOnly}, nil)
}
