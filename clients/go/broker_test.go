package dray

// These tests need a real Dray, at $DRAY_TEST_ADDR. They cover what the shared scenarios do not.

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

// live returns a client, and a name that is new.
func live(t *testing.T) (*Client, string) {
	address := os.Getenv("DRAY_TEST_ADDR")
	if address == "" {
		t.Skip("DRAY_TEST_ADDR names no broker")
	}
	client, err := Connect(Config{Addresses: []string{address}})
	succeeds(t, err)
	t.Cleanup(client.Close)
	return client, "go-" + rand.Text()
}

func liveTopic(t *testing.T, settings TopicSettings) (*Client, string) {
	client, topic := live(t)
	succeeds(t, errorOf(client.CreateTopic(t.Context(), topic, settings)))
	return client, topic
}

func receiveOne(t *testing.T, client *Client, topic, consumer string) *Delivery {
	t.Helper()
	deliveries, err := client.Receive(t.Context(), topic, ReceiveOptions{Consumer: consumer, Wait: patience})
	succeeds(t, err)
	equal(t, len(deliveries), 1)
	return deliveries[0]
}

func replayAll(t *testing.T, client *Client, topic string, options ReplayOptions) (records []Record) {
	t.Helper()
	for record, err := range client.Replay(t.Context(), topic, options) {
		succeeds(t, err)
		records = append(records, record)
	}
	return records
}

func TestLiveEverySettingComesBack(t *testing.T) {
	client, topic := live(t)
	delivery := DeliverySettings{
		VisibilityTimeout: Set(time.Minute), MaxInFlightPerPartition: Set(7), MaxDeliveries: Set(3),
		Backoff: Set([]time.Duration{time.Second, time.Hour}), OnExhausted: "dead_letter",
		DeadLetterTopic: Set(topic + "-dead"),
	}
	settings := TopicSettings{
		Partitions: 2, DeliverySettings: delivery, RetentionPolicy: "acked", Retention: Set(time.Duration(0)),
		RetentionBytes: Set[int64](1 << 30), MaxAge: Set(time.Hour), MaxMessageBytes: Set(4096),
		TTL: Set(time.Minute), Delay: Set(time.Second), DedupeWindow: Set(time.Hour), DedupeByKey: Set(true),
		Schema: json.RawMessage(`{"type":"object"}`), Ordered: true, DeliveryRules: "dray",
	}
	succeeds(t, errorOf(client.CreateTopic(t.Context(), topic, settings)))
	described, err := client.Topic(t.Context(), topic)
	succeeds(t, err)
	equal(t, described.TopicSettings, settings)
	equal(t, described.PartitionStats[1].Index, 1)

	own := ConsumerSettings{Filter: Set("a.*"), Paused: Set(true), Inactive: Set(time.Hour), DeliverySettings: delivery}
	consumer, err := client.CreateConsumer(t.Context(), topic, "", own)
	succeeds(t, err)
	consumer.Start = Position{}
	equal(t, consumer.ConsumerSettings, own)
	equal(t, consumer.Ephemeral, true)
}

func TestLiveEdgesOfAMessageSurviveBothRoutes(t *testing.T) {
	client, topic := liveTopic(t, TopicSettings{Partitions: 1, Delay: Set(time.Hour)})
	messages := []Message{
		{Payload: []byte{0}, Key: "\xff\x00", Delay: NoDelay},
		{Payload: make([]byte, maxPayloadBytes), DeliverAt: time.Unix(1, 0), TTL: time.Hour},
		{Payload: []byte("x"), Delay: NoDelay, Headers: map[string]string{"n": "1"}, HeaderTypes: map[string]string{"n": "Number"}},
	}
	for _, message := range messages {
		succeeds(t, errorOf(client.Produce(t.Context(), topic, message)))
	}
	succeeds(t, errorOf(client.ProduceBatch(t.Context(), topic, messages)))
	records := replayAll(t, client, topic, ReplayOptions{})
	equal(t, len(records), 6)
	for i, record := range records {
		sent := messages[i%3]
		equal(t, record.Text() == string(sent.Payload), true)
		equal(t, []any{record.Key, record.Headers, record.HeaderTypes}, []any{sent.Key, sent.Headers, sent.HeaderTypes})
	}
}

func TestLiveAScheduledMessageKeepsItsKeyHeadersAndTime(t *testing.T) {
	client, topic := liveTopic(t, TopicSettings{})
	due := time.UnixMilli(time.Now().Add(time.Hour).UnixMilli())
	message := Message{ID: "a/b", Key: "k&", Payload: []byte("\xff"), DeliverAt: due, Headers: map[string]string{"trace-id": "nörth, x"}}
	succeeds(t, client.Schedule(t.Context(), topic, message))
	record, err := client.Scheduled(t.Context(), topic, message.ID, message.Key)
	succeeds(t, err)
	equal(t, Message{ID: record.ID, Key: record.Key, Payload: record.Payload, DeliverAt: record.DeliverAt, Headers: record.Headers}, message)
}

func TestLiveAReplayAndAConsumerCanStartAtATime(t *testing.T) {
	client, topic := liveTopic(t, TopicSettings{Partitions: 2})
	produce := func(text string, partition int) {
		succeeds(t, errorOf(client.Produce(t.Context(), topic, Message{Payload: []byte(text), Partition: Set(partition)})))
	}
	produce("old", 0)
	since := replayAll(t, client, topic, ReplayOptions{})[0].Timestamp.Add(time.Millisecond)
	time.Sleep(2 * time.Millisecond)
	produce("new", 0)
	succeeds(t, errorOf(client.CreateConsumer(t.Context(), topic, "late", ConsumerSettings{Start: At(since)})))
	equal(t, receiveOne(t, client, topic, "late").Text(), "new")

	produce("other", 1)
	var texts []string
	for _, record := range replayAll(t, client, topic, ReplayOptions{Since: since}) {
		texts = append(texts, record.Text())
	}
	equal(t, texts, []string{"new", "other"})
	equal(t, len(replayAll(t, client, topic, ReplayOptions{Since: since.Add(time.Hour)})), 0)
	equal(t, len(replayAll(t, client, topic, ReplayOptions{Offset: 100})), 0)
}

func TestLiveReleaseRejectAndRedrive(t *testing.T) {
	ctx := t.Context()
	client, topic := liveTopic(t, TopicSettings{DeliverySettings: DeliverySettings{MaxDeliveries: Set(5)}})
	succeeds(t, errorOf(client.Produce(ctx, topic, Message{Payload: []byte("x"), Key: "\xff"})))
	succeeds(t, receiveOne(t, client, topic, "").Release(ctx))
	delivery := receiveOne(t, client, topic, "")
	equal(t, delivery.Deliveries, 1)
	succeeds(t, delivery.Reject(ctx, string(slices.Repeat([]byte("é\xff"), 1000))))
	eventually(t, func() bool {
		redriven, err := client.Redrive(ctx, topic+".dead", RedriveOptions{Key: "\xff", Limit: 1, To: topic})
		succeeds(t, err)
		return redriven.Moved == 1
	})
	equal(t, receiveOne(t, client, topic, "").Key, "\xff")
}

func TestLiveAnEnvelopeFitsItsSchemaAndCanBeRetried(t *testing.T) {
	schema, err := EnvelopeSchema(json.RawMessage(`{"$schema":"https://json-schema.org/draft/2020-12/schema",
		"properties":{"kg":{"$ref":"#/$defs/weight"}},"$defs":{"weight":{"type":"number"}}}`))
	succeeds(t, err)
	client, topic := liveTopic(t, TopicSettings{Schema: schema})
	produce := func(kg any) (Envelope, error) {
		envelope, err := NewEnvelope(map[string]any{"kg": kg})
		succeeds(t, err)
		envelope.Headers = map[string]string{"trace": "t1"}
		message, err := envelope.Message()
		succeeds(t, err)
		message.Key = "parcel"
		return envelope, errorOf(client.Produce(t.Context(), topic, message))
	}
	failsWith(t, errorOf(produce("heavy")), ErrInvalidRequest)
	failsWith(t, errorOf(client.Produce(t.Context(), topic, Text(`{"kg":4}`))), ErrInvalidRequest)
	sent, err := produce(4)
	succeeds(t, err)

	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	var got []any
	succeeds(t, client.Consume(ctx, topic, ConsumeOptions{Workers: 1}, func(_ context.Context, d *Delivery) error {
		envelope, err := d.Envelope()
		if envelope.Attempts < 2 {
			return d.RetryEnvelope(errors.New("scale offline"))
		}
		got = []any{d.Key, d.Deliveries, envelope.ID, string(envelope.Body), envelope.LastError, envelope.Headers}
		stop()
		return err
	}))
	equal(t, got, []any{"parcel", 1, sent.ID, `{"kg":4}`, "scale offline", sent.Headers})
}

func TestLiveAPriorityQueueCanBeListedPeekedLimitedAndDeleted(t *testing.T) {
	ctx := t.Context()
	client, name := live(t)
	queue := client.PriorityQueue(name)
	succeeds(t, errorOf(queue.Add(ctx,
		PriorityMessage{ID: "a", Score: 1.5, Description: "first", TTL: time.Hour}, PriorityMessage{ID: "b", Score: 1 << 53})))
	peeked, err := queue.Peek(ctx, PeekOptions{Max: 5, MaxScore: 2})
	succeeds(t, err)
	equal(t, len(peeked), 1)
	equal(t, []any{peeked[0].Description, peeked[0].State, peeked[0].Rank}, []any{"first", "waiting", 1.5})

	pulled, err := queue.Pull(ctx, PullOptions{MinScore: 2, Lease: time.Hour, Wait: time.Second})
	succeeds(t, err)
	equal(t, pulled[0].Score, 1<<53)
	succeeds(t, errorOf(queue.Nack(ctx, PrioritySettlement{ID: "b", Reason: "later"})))
	record, err := queue.Get(ctx, "b")
	succeeds(t, err)
	equal(t, record.Diagnostics.ConsecutiveNacks, 1)

	want := PriorityCounts{Name: name, Waiting: 2, MaxElements: 9}
	limited, err := queue.SetLimit(ctx, 9)
	succeeds(t, err)
	equal(t, limited, want)
	var listed []PriorityCounts
	for counts, err := range client.PriorityQueues(ctx, name) {
		succeeds(t, err)
		listed = append(listed, counts)
	}
	equal(t, listed, []PriorityCounts{want})

	succeeds(t, queue.Delete(ctx))
	failsWith(t, errorOf(queue.Get(ctx, "a")), ErrNotFound)
}
