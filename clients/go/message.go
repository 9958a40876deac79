package dray

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"time"
	"unicode/utf8"
)

// NoDelay, as a Delay, overrides the topic's delay or the consumer's backoff with none.
// Any negative duration does the same.
const NoDelay time.Duration = -1

// A Message is what a producer sends. Only its Payload is needed, which has 1 byte to 1 MiB.
type Message struct {
	Payload []byte
	// Key chooses the partition, and is what filters match and ordered topics keep in order.
	Key string
	// ID makes a repeat within the topic's dedupe window store nothing. The default is random.
	ID string
	// Headers are UTF-8. HeaderTypes names the types of those that are not plain text.
	Headers, HeaderTypes map[string]string
	Partition            Optional[int]
	// Delay or DeliverAt, but not both, holds the message back.
	Delay     time.Duration
	DeliverAt time.Time
	// TTL is how long the message may be delivered once it is due.
	TTL time.Duration
}

// Text returns a message whose payload is text.
func Text(text string) Message { return Message{Payload: []byte(text)} }

// JSON returns a message whose payload is value, as JSON.
func JSON(value any) (Message, error) {
	payload, err := json.Marshal(value)
	return Message{Payload: payload}, err
}

// wireMessage is a message in a batch or a hand-off.
type wireMessage struct {
	Topic           string                  `json:"topic,omitzero"`
	Payload         []byte                  `json:"payload"`
	PayloadEncoding string                  `json:"payload_encoding"`
	Key             []byte                  `json:"key,omitempty"`
	KeyEncoding     string                  `json:"key_encoding,omitzero"`
	ID              string                  `json:"id,omitzero"`
	Headers         map[string]string       `json:"headers,omitempty"`
	HeaderTypes     map[string]string       `json:"header_types,omitempty"`
	Partition       Optional[int]           `json:"partition,omitzero"`
	Delay           Optional[time.Duration] `json:"delay_ms,omitzero"`
	DeliverAtMS     Optional[int64]         `json:"deliver_at_ms,omitzero"`
	TTLMS           int64                   `json:"ttl_ms,omitzero"`
}

func (m Message) wire() (wireMessage, error) {
	w := wireMessage{
		Payload: m.Payload, PayloadEncoding: "base64", ID: m.ID,
		Headers: m.Headers, HeaderTypes: m.HeaderTypes, Partition: m.Partition,
		Delay: delayOf(m.Delay), TTLMS: milliseconds(m.TTL),
	}
	if m.Key != "" {
		w.Key, w.KeyEncoding = []byte(m.Key), "base64"
	}
	if !m.DeliverAt.IsZero() {
		w.DeliverAtMS = Set(max(m.DeliverAt.UnixMilli(), 0))
	}
	switch {
	case len(m.Payload) == 0:
		return w, refuse(ErrInvalidRequest, "the payload is empty, and Dray stores no such message")
	case len(m.Payload) > maxPayloadBytes:
		return w, refuse(ErrTooLarge, "the payload has %d bytes, over the limit of %d",
			len(m.Payload), maxPayloadBytes)
	case !utf8.ValidString(m.ID) || !isText(m.Headers) || !isText(m.HeaderTypes):
		return w, refuse(ErrInvalidRequest, "the id and the headers must be UTF-8")
	}
	return w, nil
}

// isText guards against encoding/json, which silently replaces what is not UTF-8.
func isText(pairs map[string]string) bool {
	for name, value := range pairs {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return false
		}
	}
	return true
}

// query holds the options of a message that is sent by itself, but for its id and headers.
func (w wireMessage) query() url.Values {
	query := url.Values{}
	if w.Key != nil {
		query.Set("key", string(w.Key))
	}
	if w.Partition.IsSet {
		query.Set("partition", strconv.Itoa(w.Partition.Value))
	}
	if w.Delay.IsSet {
		query.Set("delay", fmt.Sprint(milliseconds(w.Delay.Value), "ms"))
	}
	if w.DeliverAtMS.IsSet {
		query.Set("deliver_at_ms", fmt.Sprint(w.DeliverAtMS.Value))
	}
	if w.TTLMS != 0 {
		query.Set("ttl", fmt.Sprint(w.TTLMS, "ms"))
	}
	return query
}

// A Record is a message as Dray holds it.
type Record struct {
	Topic     string
	Partition int
	Offset    int64
	// Payload holds exactly the bytes that were produced.
	Payload              []byte
	Key, ID              string
	Headers, HeaderTypes map[string]string
	// Timestamp is when it was stored.
	Timestamp time.Time
	// DeliverAt is set for a scheduled message, which has no Offset yet.
	DeliverAt time.Time
}

// Text returns the payload as a string.
func (r Record) Text() string { return string(r.Payload) }

// JSON decodes the payload into value.
func (r Record) JSON(value any) error { return json.Unmarshal(r.Payload, value) }

// wireRecord is a message in an answer to a request with encoding=base64.
type wireRecord struct {
	Topic         string            `json:"topic"`
	Partition     int               `json:"partition"`
	Offset        int64             `json:"offset"`
	Payload       []byte            `json:"payload"`
	Key           string            `json:"key"`
	KeyEncoding   string            `json:"key_encoding"`
	ID            string            `json:"id"`
	IDEncoding    string            `json:"id_encoding"`
	Headers       map[string]string `json:"headers"`
	HeaderTypes   map[string]string `json:"header_types"`
	TimestampMS   int64             `json:"timestamp_ms"`
	DeliverAtMS   int64             `json:"deliver_at_ms"`
	ReceiptHandle string            `json:"receipt_handle"`
	Deliveries    int               `json:"deliveries"`
}

func (w wireRecord) record() (r Record, err error) {
	r = Record{
		Topic: w.Topic, Partition: w.Partition, Offset: w.Offset, Payload: w.Payload,
		Headers: w.Headers, HeaderTypes: w.HeaderTypes,
		Timestamp: timeOf(w.TimestampMS), DeliverAt: timeOf(w.DeliverAtMS),
	}
	if r.Key, err = decodeName(w.Key, w.KeyEncoding); err == nil {
		r.ID, err = decodeName(w.ID, w.IDEncoding)
	}
	return r, err
}

func decodeName(text, encoding string) (string, error) {
	if encoding == "" {
		return text, nil
	}
	name, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", fmt.Errorf("dray: reading a message's key or id: %w", err)
	}
	return string(name), nil
}
