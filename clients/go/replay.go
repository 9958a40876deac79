package dray

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// ReplayOptions says where a replay begins. The zero value reads all that a topic holds.
type ReplayOptions struct {
	// Partition picks one. Otherwise each is read in turn.
	Partition Optional[int]
	// Offset or Since, but not both, is where to begin in each partition.
	Offset int64
	Since  time.Time
}

// Replay yields the messages that topic holds, acked or not, and leases none. It ends when it has
// caught up, or with an error.
func (c *Client) Replay(ctx context.Context, topic string, options ReplayOptions) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		first, count := options.Partition.Value, 1
		if !options.Partition.IsSet {
			described, err := c.Topic(ctx, topic)
			if err != nil {
				yield(Record{}, err)
				return
			}
			first, count = 0, described.Partitions
		}
		for partition := first; partition < first+count; partition++ {
			if !c.replayPartition(ctx, topic, partition, options, yield) {
				return
			}
		}
	}
}

// replayPartition reports whether the replay goes on.
func (c *Client) replayPartition(ctx context.Context, topic string, partition int, from ReplayOptions, yield func(Record, error) bool) bool {
	type page struct {
		Messages   []wireRecord `json:"messages"`
		NextOffset int64        `json:"next_offset"`
	}
	query := url.Values{"partition": {fmt.Sprint(partition)}, "max": {fmt.Sprint(maxItems)}, "encoding": {"base64"}}
	if !from.Since.IsZero() {
		query.Set("since_ms", fmt.Sprint(max(from.Since.UnixMilli(), 0)))
	}
	r := request{method: http.MethodGet, path: route("/v1/topics/%s/messages", topic), query: query}
	for offset := from.Offset; ; {
		if offset != 0 {
			query.Set("offset", fmt.Sprint(offset))
		}
		answer, err := fetch[page](ctx, c, r, nil)
		if err != nil {
			yield(Record{}, err)
			return false
		}
		for _, wire := range answer.Messages {
			if record, err := wire.record(); !yield(record, err) || err != nil {
				return false
			}
		}
		// A page may be empty and yet move on, past messages that cannot be read.
		if answer.NextOffset <= offset {
			return true
		}
		offset = answer.NextOffset
		query.Del("since_ms")
	}
}
