package dray

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// Schedule stores a delayed message in place of any that waits under the same ID and Key.
//
// Its headers travel as HTTP's, so it refuses those that would not arrive unchanged: names must be
// lowercase, and values can have no control characters, and no spaces at their ends.
func (c *Client) Schedule(ctx context.Context, topic string, message Message) error {
	wire, err := message.wire()
	if err != nil {
		return err
	}
	if message.ID == "" || len(message.HeaderTypes) > 0 {
		return refuse(ErrInvalidRequest, "a scheduled message needs an ID, and takes no HeaderTypes")
	}
	r := scheduledRequest(http.MethodPut, topic, message.ID, "")
	r.query, r.body, r.header, r.effect = wire.query(), wire.Payload, http.Header{}, idempotent
	for name, value := range message.Headers {
		if !lowercaseToken.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) ||
			strings.Trim(value, " ") != value {
			return refuse(ErrInvalidRequest, "the header %q would not arrive unchanged", name)
		}
		r.header.Set("X-Dray-Meta-"+name, value)
	}
	return c.call(ctx, r, nil)
}

var lowercaseToken = regexp.MustCompile("^[-a-z0-9!#$%&'*+.^_`|~]+$")

// Scheduled shows the message that waits under id and key. Once it is due, that is [ErrNotFound].
func (c *Client) Scheduled(ctx context.Context, topic, id, key string) (Record, error) {
	r := scheduledRequest(http.MethodGet, topic, id, key)
	r.query.Set("encoding", "base64")
	wire, err := fetch[wireRecord](ctx, c, r, nil)
	if err != nil {
		return Record{}, err
	}
	return wire.record()
}

// CancelScheduled drops the message that waits under id and key.
func (c *Client) CancelScheduled(ctx context.Context, topic, id, key string) error {
	r := scheduledRequest(http.MethodDelete, topic, id, key)
	r.effect, r.doneIf = idempotent, ErrNotFound
	return c.call(ctx, r, nil)
}

func scheduledRequest(method, topic, id, key string) request {
	r := request{method: method, path: route("/v1/topics/%s/scheduled/%s", topic, id), query: url.Values{}}
	if key != "" {
		r.query.Set("key", key)
	}
	return r
}
