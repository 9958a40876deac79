package dray

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// ErrNoEnvelope says that a payload is not an [Envelope].
var ErrNoEnvelope = errors.New("dray: the payload is not an envelope")

// An Envelope is the optional wrapper that Narad's Go client puts around a JSON body. To Dray it is
// a payload like any other. Use it to share a topic with programs that use that client.
type Envelope struct {
	ID         string
	Body       json.RawMessage
	ProducedAt time.Time
	// Attempts and LastError tell of the copies that [Delivery.RetryEnvelope] has made.
	Attempts  int
	LastError string
	Headers   map[string]string
}

const envelopeVersion = 1

type wireEnvelope struct {
	Version      int               `json:"_narad"`
	ID           string            `json:"id"`
	Body         json.RawMessage   `json:"body"`
	ProducedAtMS int64             `json:"produced_at"`
	Attempts     int               `json:"attempts,omitzero"`
	LastError    string            `json:"last_error,omitzero"`
	Headers      map[string]string `json:"headers,omitempty"`
}

// NewEnvelope wraps body, as JSON, with a new UUIDv7 and the present time.
func NewEnvelope(body any) (Envelope, error) {
	encoded, err := json.Marshal(body)
	now := time.Now()
	return Envelope{ID: newUUIDv7(now), Body: encoded, ProducedAt: now}, err
}

func newUUIDv7(now time.Time) string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMilli())<<16)
	rand.Read(id[6:])
	id[6] = 0x70 | id[6]&0x0f // the version
	id[8] = 0x80 | id[8]&0x3f // the variant
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// Message returns a message whose payload is e, with no whitespace between its tokens. The message
// does not take e's ID, since Dray would then drop a retried copy as a repeat.
func (e Envelope) Message() (Message, error) {
	wire := wireEnvelope{envelopeVersion, e.ID, e.Body, 0, e.Attempts, e.LastError, e.Headers}
	if !e.ProducedAt.IsZero() {
		wire.ProducedAtMS = e.ProducedAt.UnixMilli()
	}
	payload, err := encodeBody(wire)
	return Message{Payload: payload}, err
}

// Envelope reads the payload as an envelope. If it lacks the mark of one, that is [ErrNoEnvelope].
func (r Record) Envelope() (Envelope, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(r.Payload, &fields) != nil || fields["_narad"] == nil {
		return Envelope{}, ErrNoEnvelope
	}
	var wire wireEnvelope
	if err := json.Unmarshal(r.Payload, &wire); err != nil {
		return Envelope{}, fmt.Errorf("dray: reading an envelope: %w", err)
	}
	if wire.Version != envelopeVersion {
		return Envelope{}, fmt.Errorf("dray: the envelope has the unknown version %d", wire.Version)
	}
	return Envelope{wire.ID, wire.Body, timeOf(wire.ProducedAtMS), wire.Attempts, wire.LastError, wire.Headers}, nil
}

// RetryEnvelope hands off a copy of d's envelope to the end of its own topic, with the same key, one
// more attempt, and cause as its last error. The copy is stored when d is acked, so a handler can
// return this call's result. Every consumer of the topic gets the copy.
func (d *Delivery) RetryEnvelope(cause error) error {
	envelope, err := d.Envelope()
	if err != nil {
		return err
	}
	envelope.Attempts++
	if cause != nil {
		envelope.LastError = cause.Error()
	}
	message, err := envelope.Message()
	if err != nil {
		return err
	}
	message.Key = d.Key
	d.HandOff(d.Topic, message)
	return nil
}

// EnvelopeSchema returns a topic's schema for envelopes whose bodies fit the schema given. Its
// $schema, $defs and definitions move to the root, so references to definitions still hold. Others,
// such as "#", would lead into the envelope.
func EnvelopeSchema(body json.RawMessage) (json.RawMessage, error) {
	type object = map[string]any
	properties := object{
		"_narad":      object{"type": "integer"},
		"id":          object{"type": "string"},
		"body":        body,
		"produced_at": object{"type": "integer"},
		"attempts":    object{"type": "integer"},
		"last_error":  object{"type": "string"},
		"headers":     object{"type": "object", "additionalProperties": object{"type": "string"}},
	}
	root := object{
		"type": "object", "properties": properties, "additionalProperties": false,
		"required": []string{"_narad", "id", "body", "produced_at"},
	}
	var keywords map[string]json.RawMessage
	var isAnything bool
	if json.Unmarshal(body, &keywords) == nil && keywords != nil {
		for _, name := range []string{"$schema", "$defs", "definitions"} {
			if value, isPresent := keywords[name]; isPresent {
				root[name] = value
				delete(keywords, name)
			}
		}
		properties["body"] = keywords
	} else if json.Unmarshal(body, &isAnything) != nil || !isAnything {
		return nil, refuse(ErrInvalidRequest, "a schema is a JSON object, or true")
	}
	return encodeBody(root)
}
