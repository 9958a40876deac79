package dray

import (
	"encoding/json"
	"errors"
	"testing"
	"time"
)

const naradEnvelope = `{"_narad":1,"id":"01a3185c-a48b-7000-8000-000000000001","body":{"kg":4.0,"to":"<a>"},` +
	`"produced_at":1800000042123,"attempts":2,"last_error":"scale offline","headers":{"trace":"t1"}}`

func TestAnEnvelopeIsReadAndWrittenInNaradsForm(t *testing.T) {
	envelope, err := Record{Payload: []byte(naradEnvelope)}.Envelope()
	succeeds(t, err)
	equal(t, envelope, Envelope{
		ID: "01a3185c-a48b-7000-8000-000000000001", Body: json.RawMessage(`{"kg":4.0,"to":"<a>"}`),
		ProducedAt: time.UnixMilli(1800000042123), Attempts: 2, LastError: "scale offline",
		Headers: map[string]string{"trace": "t1"},
	})
	message, err := envelope.Message()
	succeeds(t, err)
	equal(t, message, Text(naradEnvelope))
}

func TestANewEnvelopeHasAUUIDv7AndNoOptionalFields(t *testing.T) {
	id := newUUIDv7(time.UnixMilli(0x017f22e279b0))
	equal(t, []any{len(id), id[:15], id[19] >= '8' && id[19] <= 'b'}, []any{36, "017f22e2-79b0-7", true})

	envelope, err := NewEnvelope([]int{1})
	succeeds(t, err)
	envelope.ID, envelope.ProducedAt = "a", time.UnixMilli(5)
	message, err := envelope.Message()
	succeeds(t, err)
	equal(t, string(message.Payload), `{"_narad":1,"id":"a","body":[1],"produced_at":5}`)
}

func TestOtherPayloadsAreToldFromDamagedEnvelopes(t *testing.T) {
	for _, payload := range []string{"", "text", "null", "[1]", `{"id":7,"body":1}`, `{"_NARAD":1}`} {
		failsWith(t, errorOf(Record{Payload: []byte(payload)}.Envelope()), ErrNoEnvelope)
	}
	for _, payload := range []string{`{"_narad":2}`, `{"_narad":1,"id":7}`} {
		if err := errorOf(Record{Payload: []byte(payload)}.Envelope()); err == nil || errors.Is(err, ErrNoEnvelope) {
			t.Errorf("%s gave %v", payload, err)
		}
	}
}
