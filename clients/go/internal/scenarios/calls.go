package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	dray "dray.example/dray/clients/go"
)

func byOffset(a, b *dray.Delivery) int { return cmp.Compare(a.Offset, b.Offset) }

func exactBytes(client *dray.Client) report {
	create(client, 1, defaults)
	var batch []dray.Message
	for _, payload := range []string{
		"hi", `"hi"`, " {\"n\": 1.0}\n", "12345678901234567890123", "é€😀", "\x00\xff\xfe\x80", "null",
	} {
		message := dray.Message{Payload: []byte(payload), Key: "a/b c&d+é%"}
		must(client.Produce(ctx, topic, message))
		batch = append(batch, message)
	}
	must(client.ProduceBatch(ctx, topic, batch))

	var payloads, keys []string
	for _, delivery := range slices.SortedFunc(slices.Values(takeAndAck(client, "", 14)), byOffset) {
		payloads = append(payloads, hex.EncodeToString(delivery.Payload))
		keys = append(keys, delivery.Key)
	}
	return report{"payloads": payloads, "keys": keys}
}

func produce(client *dray.Client) report {
	create(client, 6, defaults)
	messages := numbers(0, 400)
	var produced atomic.Int64
	together(4, func(first int) {
		for n := first; n < len(messages); n += 4 {
			if n%2 == 1 {
				messages[n].Key = fmt.Sprint("k", n)
			}
			must(client.Produce(ctx, topic, messages[n]))
			produced.Add(1)
			if n == 100 {
				kill()
			}
		}
	})
	return report{"produced": produced.Load()}
}

func batches(client *dray.Client) report {
	create(client, 6, defaults)
	var accepted atomic.Int64
	together(2, func(index int) {
		for from := 50 * index; from < 1000; from += 100 {
			accepted.Add(int64(len(must(client.ProduceBatch(ctx, topic, numbers(from, from+50))))))
			if from == 200 {
				kill()
			}
		}
	})
	_, err := client.ProduceBatch(ctx, topic, slices.Repeat([]dray.Message{dray.Text("x")}, 1001))
	return report{"accepted": accepted.Load(), "oversized": err != nil}
}

func options(client *dray.Client) report {
	create(client, 1, defaults)
	const id = "order/7 é"
	headers := map[string]string{"tenant": "nörth", "Trace-Id": " a,b "}
	must(client.Produce(ctx, topic, dray.Message{Payload: []byte("stale"), TTL: time.Millisecond}))
	first := must(client.Produce(ctx, topic, dray.Message{Payload: []byte("first"), ID: id, Headers: headers}))
	again := must(client.Produce(ctx, topic, dray.Message{Payload: []byte("again"), ID: id}))
	began := time.Now()
	must(client.Produce(ctx, topic, dray.Message{Payload: []byte("late"), Delay: 500 * time.Millisecond}))
	taken := takeAndAck(client, "", 2)
	slices.SortFunc(taken, byOffset)
	return report{
		"duplicates": []bool{first.Duplicate, again.Duplicate},
		"payloads":   []string{taken[0].Text(), taken[1].Text()},
		"id":         taken[0].ID,
		"headers":    taken[0].Headers,
		"waited_ms":  time.Since(began).Milliseconds(),
	}
}

func scheduled(client *dray.Client) report {
	create(client, 0, defaults)
	const id = "cart/9 é"
	schedule := func(id, text string) {
		check(client.Schedule(ctx, topic, dray.Message{ID: id, Payload: []byte(text), Delay: time.Hour}))
	}
	schedule(id, "one")
	schedule(id, "two")
	shown := must(client.Scheduled(ctx, topic, id, ""))
	check(client.CancelScheduled(ctx, topic, id, ""))
	_, err := client.Scheduled(ctx, topic, id, "")
	schedule("other", "kept")
	return report{"payload": shown.Text(), "after": codeOf(err)}
}

func leases(client *dray.Client) report {
	create(client, 1, defaults)
	must(client.Produce(ctx, topic, dray.Text("job")))
	first := take(client, "", 1)[0]
	check(first.Extend(ctx, time.Minute))
	check(first.Nack(ctx, 0, ""))
	second := takeAndAck(client, "", 1)[0]
	return report{
		"deliveries": []int{first.Deliveries, second.Deliveries},
		"again":      codeOf(second.Ack(ctx)),
		"left":       len(must(client.Receive(ctx, topic, dray.ReceiveOptions{}))),
	}
}

func replay(client *dray.Client) report {
	create(client, 2, defaults)
	messages := numbers(0, 1200)
	for i := range messages {
		messages[i].Partition = dray.Set(1)
	}
	for batch := range slices.Chunk(messages, 600) {
		must(client.ProduceBatch(ctx, topic, batch))
	}
	takeAndAck(client, "", 5)

	read := func(partition int, offset int64) ([]string, []int64) {
		payloads, offsets := []string{}, []int64{}
		options := dray.ReplayOptions{Partition: dray.Set(partition), Offset: offset}
		for record, err := range client.Replay(ctx, topic, options) {
			check(err)
			payloads, offsets = append(payloads, record.Text()), append(offsets, record.Offset)
		}
		return payloads, offsets
	}
	all, _ := read(1, 0)
	_, tail := read(1, 1195)
	empty, _ := read(0, 0)
	return report{"all": all, "tail": tail, "empty": empty}
}

func admin(client *dray.Client) report {
	saw := report{}
	gone := topic + "-gone"
	settings := dray.TopicSettings{Partitions: 2}
	settings.MaxDeliveries = dray.Set(1)
	must(client.CreateTopic(ctx, topic, settings))
	must(client.EnsureTopic(ctx, topic, settings))
	must(client.EnsureTopic(ctx, gone, dray.TopicSettings{}))
	var listed []string
	for each, err := range client.Topics(ctx) {
		check(err)
		if rest, isOurs := strings.CutPrefix(each.Name, topic); isOurs {
			listed = append(listed, rest)
		}
	}
	saw["listed"] = slices.Sorted(slices.Values(listed))

	must(client.AlterTopic(ctx, topic, dray.TopicSettings{DeliverySettings: leaseOf(5 * time.Second)}))
	described := must(client.Topic(ctx, topic))
	saw["partitions"] = described.Partitions
	saw["visibility_timeout_ms"] = described.VisibilityTimeout.Value.Milliseconds()

	must(client.Produce(ctx, topic, dray.Text("job")))
	check(take(client, "", 1)[0].Nack(ctx, 0, ""))
	var redriven dray.Redriven
	for ; redriven.Moved == 0; time.Sleep(100 * time.Millisecond) {
		redriven = must(client.Redrive(ctx, topic+".dead", dray.RedriveOptions{}))
	}
	saw["moved"] = redriven.Moved

	must(client.CreateConsumer(ctx, topic, "audit", dray.ConsumerSettings{}))
	must(client.EnsureConsumer(ctx, topic, "audit", dray.ConsumerSettings{}))
	must(client.AlterConsumer(ctx, topic, "audit", dray.ConsumerSettings{Paused: dray.Set(true)}))
	saw["paused"] = must(client.Consumer(ctx, topic, "audit")).Paused.Value
	check(client.DeleteConsumer(ctx, topic, "audit"))
	saw["consumer_after"] = codeOf(errorOf(client.Consumer(ctx, topic, "audit")))

	must(client.Produce(ctx, gone, dray.Text("x")))
	check(client.PurgeTopic(ctx, gone))
	saw["ready_after_purge"] = must(client.Topic(ctx, gone)).Counts.Ready
	check(client.DeleteTopic(ctx, gone))
	saw["topic_after"] = codeOf(errorOf(client.Topic(ctx, gone)))
	return saw
}

func priority(client *dray.Client) report {
	queue := client.PriorityQueue(topic + "::a/b é")
	added := must(queue.Add(ctx,
		dray.PriorityMessage{
			ID: "low/1", Score: 10, Payload: []byte("\x00\xff\xfe\x80"), Metadata: map[string]string{"site": "x"},
		},
		dray.PriorityMessage{ID: "mid", Score: 20},
		dray.PriorityMessage{ID: "high", Score: 30},
	))
	pulled := must(queue.Pull(ctx, dray.PullOptions{Max: 2}))
	var ids []string
	for _, record := range pulled {
		ids = append(ids, record.ID)
	}
	settled := slices.Concat(
		must(queue.Ack(ctx, dray.PrioritySettlement{ID: "low/1", Score: 40, Breakpoint: "page=2"})),
		must(queue.Nack(ctx, dray.PrioritySettlement{ID: "mid", Lock: time.Hour})),
		must(queue.Ack(ctx, dray.PrioritySettlement{ID: "high"})),
	)
	shown := must(queue.Get(ctx, "low/1"))
	removed := must(queue.Remove(ctx, "high", "absent"))
	counts := must(queue.Counts(ctx))
	return report{
		"created": added.Created, "pulled": ids, "payload": hex.EncodeToString(pulled[0].Payload),
		"metadata": pulled[0].Metadata, "settled": settled, "score": shown.Score,
		"breakpoint": shown.Breakpoint, "removed": removed, "waiting": counts.Waiting, "locked": counts.Locked,
	}
}

func typedErrors(client *dray.Client) report {
	create(client, 0, defaults)
	stranger := must(dray.Connect(dray.Config{Password: "wrong"}))
	return report{
		"missing":   codeOf(errorOf(client.Produce(ctx, topic+"-missing", dray.Text("x")))),
		"exists":    codeOf(errorOf(client.CreateTopic(ctx, topic, dray.TopicSettings{}))),
		"invalid":   codeOf(errorOf(client.CreateTopic(ctx, topic+"-bad", dray.TopicSettings{Partitions: 1000}))),
		"too_large": codeOf(errorOf(client.Produce(ctx, topic, dray.Message{Payload: make([]byte, 1<<20+1)}))),
		"consumer":  codeOf(errorOf(client.Receive(ctx, topic, dray.ReceiveOptions{Consumer: "nobody"}))),
		"pool":      codeOf(client.Consume(ctx, topic+"-missing", dray.ConsumeOptions{}, succeed)),
		"password":  codeOf(errorOf(stranger.Topic(ctx, topic))),
	}
}
