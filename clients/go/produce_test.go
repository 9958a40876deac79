package dray

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func (s *script) ids() (ids []string) {
	for _, request := range s.seen() {
		ids = append(ids, request.URL.Query().Get("id"))
	}
	return ids
}

func TestAnAutomaticIDIsKeptOnceATryMayHaveStoredIt(t *testing.T) {
	client, mock := newScript(t, 2, Config{},
		hangUp, refusal(503, ErrOwnerDown), answer(202, "", "X-Dray-Duplicate", "true"))
	produced, err := client.Produce(t.Context(), "t", Text("x"))
	succeeds(t, err)
	equal(t, mock.ids(), slices.Repeat([]string{produced.ID}, 3))
	equal(t, len(produced.ID) >= 26, true)
	equal(t, produced.Duplicate, false)
}

func TestOnlyAnAutomaticIDThatChoseADeadOwnerIsDrawnAgain(t *testing.T) {
	client, mock := newScript(t, 2, Config{},
		refusal(503, ErrOwnerDown), refusal(503, ErrBusy), answer(202, `{"accepted":4,"duplicates":[1]}`))
	messages := slices.Repeat([]Message{Text("x")}, 4)
	messages[1].ID, messages[2].Key, messages[3].Partition = "mine", "k", Set(0)
	produced, err := client.ProduceBatch(t.Context(), "t", messages)
	succeeds(t, err)

	var first, second struct{ Messages []struct{ ID string } }
	succeeds(t, json.Unmarshal([]byte(mock.seen()[0].body), &first))
	succeeds(t, json.Unmarshal([]byte(mock.seen()[2].body), &second))
	equal(t, first.Messages[0] == second.Messages[0], false)
	equal(t, first.Messages[1:], second.Messages[1:])
	equal(t, produced[:2], []Produced{{second.Messages[0].ID, false}, {"mine", true}})
	equal(t, messages[0].ID, "")
}

func TestKeylessMessagesMoveToALivePartitionUntilATryIsUncertain(t *testing.T) {
	down := refusal(503, ErrOwnerDown)
	client, mock := newScript(t, 2, Config{},
		down, answer(200, `{"partition_stats":[{"index":0,"status":"owner_unavailable"},{"index":1,"status":"ok"}]}`),
		hangUp, down, answer(202, `{"accepted":5}`))
	messages := slices.Repeat([]Message{Text("x")}, 5)
	messages[2].ID, messages[3].Key, messages[4].Partition = "mine", "k", Set(0)
	succeeds(t, errorOf(client.ProduceBatch(t.Context(), "t", messages)))

	var moved struct {
		Messages []struct{ Partition Optional[int] }
	}
	succeeds(t, json.Unmarshal([]byte(mock.seen()[2].body), &moved))
	for i, want := range []Optional[int]{Set(1), Set(1), {}, {}, Set(0)} {
		equal(t, moved.Messages[i].Partition, want)
	}
	equal(t, mock.seen()[3].body, mock.seen()[2].body)
	equal(t, mock.seen()[4].body, mock.seen()[2].body)
}

func TestALongKeyStaysOutOfTheRequestsHead(t *testing.T) {
	client, mock := newScript(t, 1, Config{}, answer(202, `{"accepted":1}`))
	succeeds(t, errorOf(client.Produce(t.Context(), "t", Message{Payload: payload, Key: strings.Repeat("é", 20_000)})))
	equal(t, mock.seen()[0].RequestURI, "/v1/topics/t/produce/batch")
}

func TestAutomaticIDsCanBeTurnedOff(t *testing.T) {
	client, mock := newScript(t, 1, Config{NoAutoIDs: true}, accepted, hangUp, accepted)
	succeeds(t, errorOf(client.Produce(t.Context(), "t", Text("x"))))
	succeeds(t, errorOf(client.Produce(t.Context(), "t", Message{Payload: payload, ID: "mine"})))
	equal(t, mock.ids(), []string{"", "mine", "mine"})
}

func TestWhatDrayWouldRefuseOrAlterIsNotSent(t *testing.T) {
	ctx := t.Context()
	client, mock := newScript(t, 1, Config{}, accepted)
	batchOf := func(count int, message Message) error {
		return errorOf(client.ProduceBatch(ctx, "t", slices.Repeat([]Message{message}, count)))
	}
	failsWith(t, batchOf(1, Message{}), ErrInvalidRequest)
	failsWith(t, batchOf(1001, Text("x")), ErrInvalidRequest)
	failsWith(t, batchOf(1, Message{Payload: make([]byte, 1<<20+1)}), ErrTooLarge)
	failsWith(t, batchOf(12, Message{Payload: make([]byte, 1<<20)}), ErrTooLarge)
	failsWith(t, batchOf(1, Message{Payload: payload, ID: "\xff"}), ErrInvalidRequest)
	failsWith(t, batchOf(1, Message{Payload: payload, Headers: map[string]string{"a": "\xff"}}), ErrInvalidRequest)
	for name, value := range map[string]string{"Upper": "x", "a b": "x", "line": "x\r\ny: z", "padded": " x"} {
		message := Message{Payload: payload, ID: "a", Headers: map[string]string{name: value}}
		failsWith(t, client.Schedule(ctx, "t", message), ErrInvalidRequest)
	}
	failsWith(t, errorOf(client.PriorityQueue("q").Add(ctx, PriorityMessage{Payload: payload, ID: "\xff"})), ErrInvalidRequest)
	failsWith(t, errorOf(client.PriorityQueue("q").Remove(ctx, make([]string, 10_001)...)), ErrInvalidRequest)
	failsWith(t, client.Settle(ctx, "t", make([]Settlement, 1001)...)[1000], ErrInvalidRequest)
	equal(t, len(mock.seen()), 0)
}
