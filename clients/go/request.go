package dray

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Dray's limits on one request.
const (
	maxPayloadBytes = 1 << 20
	maxBodyBytes    = 16 << 20
	maxItems        = 1000
	maxReasonBytes  = 1024
)

// The most of an answer that is read. Both are well above what Dray sends.
const (
	maxAnswerBytes = 64 << 20
	maxErrorBytes  = 8 << 10
)

// An effect says what a second try could do after a first that went through unheard.
type effect int

const (
	readOnly   effect = iota // nothing that outlasts a lease
	idempotent               // nothing more than the first did
	onceOnly                 // the same again
)

type request struct {
	method string
	path   string
	query  url.Values
	header http.Header
	body   []byte
	wait   time.Duration // how long Dray may hold it, on top of the timeout
	effect effect
	// doneIf is the refusal that a second try gets when the first went through.
	doneIf Code

	answer       any // where to decode the answer's JSON, if anywhere
	answerHeader http.Header
}

// route fills each %s of pattern with a name, percent-encoded.
func route(pattern string, names ...string) string {
	segments := make([]any, len(names))
	for i, name := range names {
		segments[i] = url.PathEscape(name)
		if name == "." || name == ".." { // a proxy would resolve these, and reach another route
			segments[i] = strings.Repeat("%2E", len(name))
		}
	}
	return fmt.Sprintf(pattern, segments...)
}

func encodeBody(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, refuse(ErrInvalidRequest, "%v", err)
	}
	body := bytes.TrimSuffix(out.Bytes(), []byte("\n"))
	if len(body) > maxBodyBytes {
		return nil, refuse(ErrTooLarge, "the request has %d bytes, over the limit of %d",
			len(body), maxBodyBytes)
	}
	return body, nil
}

// fetch makes a call whose answer is a T. A body that is not nil is sent as JSON.
func fetch[T any](ctx context.Context, c *Client, r request, body any) (T, error) {
	var answer T
	r.answer = &answer
	err := c.call(ctx, r, body)
	return answer, err
}

func (c *Client) call(ctx context.Context, r request, body any) (err error) {
	if body != nil {
		if r.body, err = encodeBody(body); err != nil {
			return err
		}
	}
	return c.retry(ctx, r.effect, func(to *node, isUncertain bool) error {
		err := c.send(ctx, to, &r)
		if isUncertain && r.doneIf != "" && errors.Is(err, r.doneIf) {
			return nil
		}
		return err
	})
}

// retry calls try until it succeeds or must not be repeated. It tells try whether an earlier one
// may have taken effect.
func (c *Client) retry(ctx context.Context, effect effect, try func(*node, bool) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var tried []*node
	isUncertain := false
	for {
		to := c.nodes.pick(tried)
		tried = append(tried, to)
		err := try(to, isUncertain)
		if err == nil {
			return nil
		}
		v := judge(err)
		isUncertain = isUncertain || v.isUncertain
		if v.isPassing && len(tried) < c.config.Tries && !(isUncertain && effect == onceOnly) {
			if c.nodes.hasUntried(tried) {
				v.retryAfter = 0
			}
			if sleep(ctx, max(v.retryAfter, c.backoff(len(tried)))) {
				continue
			}
			if !errors.Is(err, ctx.Err()) {
				err = fmt.Errorf("%w, after %w", ctx.Err(), err)
			}
		}
		if isUncertain && effect != readOnly {
			return outcomeUnknown(err)
		}
		return err
	}
}

// backoff draws the pause that follows so many failures in a row.
func (c *Client) backoff(failures int) time.Duration {
	bound := c.config.MaxBackoff
	if doublings := max(failures-1, 0); c.config.MinBackoff <= bound>>doublings {
		bound = c.config.MinBackoff << doublings
	}
	return rand.N(bound)
}

// sleep reports whether the pause ended before ctx did.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// send makes one try, and benches the node if that is to blame.
func (c *Client) send(ctx context.Context, to *node, r *request) error {
	tryCtx, cancel := context.WithTimeout(ctx, c.config.Timeout+r.wait)
	defer cancel()
	err := c.roundTrip(tryCtx, to, r)
	if err != nil && ctx.Err() == nil && judge(err).blamesNode {
		c.nodes.bench(to)
	}
	return err
}

func (c *Client) roundTrip(ctx context.Context, to *node, r *request) error {
	target := to.url + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return refuse(ErrInvalidRequest, "%v", err)
	}
	maps.Copy(outgoing.Header, r.header)
	outgoing.Header.Set("X-Dray-Client", "dray-go")
	if c.config.User != "" {
		outgoing.SetBasicAuth(c.config.User, c.config.Password)
	}

	response, err := c.http.Do(outgoing)
	if err != nil {
		return &connectionError{err}
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return readRefusal(response)
	}
	r.answerHeader = response.Header
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case err != nil:
	case r.answer != nil:
		err = json.Unmarshal(body, r.answer)
	case response.StatusCode == http.StatusOK:
		// Dray answers these with 202 or 204. Any web server might say 200, and store nothing.
		err = errors.New("it is a 200, which Dray does not give here")
	}
	if err != nil {
		return &connectionError{fmt.Errorf("reading the answer of %s: %w", to.url, err)}
	}
	return nil
}

func readRefusal(response *http.Response) *Error {
	// The status says enough if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	refusal := &Error{}
	if json.Unmarshal(body, refusal) != nil || refusal.Code == "" {
		refusal = &Error{Message: strings.TrimSpace(string(body))}
	}
	refusal.Status = response.StatusCode
	retryAfter := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		refusal.RetryAfter = max(time.Until(date), 0)
	}
	return refusal
}

// paged yields the items of a listing, which come as either "topics" or "queues".
func paged[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	type page struct {
		Topics, Queues []T
		Next           string `json:"next_page_token"`
	}
	return func(yield func(T, error) bool) {
		r := request{method: http.MethodGet, path: path, query: url.Values{"limit": {"1000"}}}
		maps.Copy(r.query, query)
		for {
			answer, err := fetch[page](ctx, c, r, nil)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range append(answer.Topics, answer.Queues...) {
				if !yield(item, nil) {
					return
				}
			}
			if answer.Next == "" {
				return
			}
			r.query.Set("page_token", answer.Next)
		}
	}
}
