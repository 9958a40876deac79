package dray

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"
)

// patience is how long a test waits for what must happen, before it fails.
const patience = 20 * time.Second

// A seen is a request that a mock got.
type seen struct {
	*http.Request
	node int
	body string
}

// A script is a cluster on loopback that gives its answers in order, whichever node is asked, and
// repeats the last.
type script struct {
	mutex    sync.Mutex
	answers  []http.HandlerFunc
	requests []seen
}

func newScript(t *testing.T, nodeCount int, config Config, answers ...http.HandlerFunc) (*Client, *script) {
	s := &script{answers: answers}
	for node := range nodeCount {
		config.Addresses = append(config.Addresses, serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			s.mutex.Lock()
			answer := s.answers[min(len(s.requests), len(s.answers)-1)]
			s.requests = append(s.requests, seen{r, node, string(body)})
			s.mutex.Unlock()
			answer(w, r)
		}))
	}
	return connect(t, config), s
}

func (s *script) seen() []seen {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

func (s *script) nodes() (nodes []int) {
	for _, request := range s.seen() {
		nodes = append(nodes, request.node)
	}
	return nodes
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func connect(t *testing.T, config Config) *Client {
	config.MinBackoff = cmp.Or(config.MinBackoff, time.Millisecond)
	config.MaxBackoff = cmp.Or(config.MaxBackoff, 4*time.Millisecond)
	client, err := Connect(config)
	succeeds(t, err)
	t.Cleanup(client.Close)
	return client
}

// answer takes headers as names and values in turn.
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

func refusal(status int, code Code, headers ...string) http.HandlerFunc {
	return answer(status, fmt.Sprintf(`{"error":"as scripted","code":%q}`, string(code)), headers...)
}

var payload = []byte("x")

var accepted = answer(202, "")

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// failsWith also takes nil, for success.
func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func await[T any](t *testing.T, channel <-chan T) T {
	t.Helper()
	select {
	case value := <-channel:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to hold")
		}
	}
}
