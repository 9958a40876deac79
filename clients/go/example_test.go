package dray_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	dray "dray.example/dray/clients/go"
)

var (
	ctx    = context.Background()
	client *dray.Client // from dray.Connect
)

func ExampleClient_Produce() {
	message, err := dray.JSON(map[string]int{"total": 12})
	if err != nil {
		log.Fatal(err)
	}
	message.ID, message.Key = "order-7", "eu.paid"
	message.Headers = map[string]string{"tenant": "north"}
	message.Delay = time.Minute

	switch produced, err := client.Produce(ctx, "orders", message); {
	case errors.Is(err, dray.ErrOutcomeUnknown):
		fmt.Println("send it again later: its id keeps it from being stored twice")
	case err != nil:
		fmt.Println("it is not stored:", err)
	case produced.Duplicate:
		fmt.Println("it was stored already")
	}
}

func ExampleClient_Consume() {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	options := dray.ConsumeOptions{Consumer: "billing", Workers: 32}
	err := client.Consume(ctx, "orders", options, func(ctx context.Context, d *dray.Delivery) error {
		var order struct{ Total int }
		if err := d.JSON(&order); err != nil {
			return dray.Reject(err)
		}
		if time.Now().Weekday() == time.Sunday {
			return dray.RetryIn(time.Hour, errors.New("the bank is closed"))
		}
		d.HandOff("invoices", dray.Text(fmt.Sprint("please pay ", order.Total)))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Receive() {
	deliveries, err := client.Receive(ctx, "orders", dray.ReceiveOptions{Max: 100, Wait: 5 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	var acks []dray.Settlement
	for _, d := range deliveries {
		fmt.Println(d.Text())
		acks = append(acks, dray.Settlement{ReceiptHandle: d.ReceiptHandle})
	}
	if err := errors.Join(client.Settle(ctx, "orders", acks...)...); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Replay() {
	for record, err := range client.Replay(ctx, "orders", dray.ReplayOptions{Since: time.Now().Add(-time.Hour)}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(record.Partition, record.Offset, record.Text())
	}
}

func ExampleClient_EnsureTopic() {
	settings := dray.TopicSettings{Partitions: 12, Retention: dray.Set(24 * time.Hour)}
	settings.MaxDeliveries = dray.Set(5)
	settings.Backoff = dray.Set([]time.Duration{time.Second, time.Minute})
	if _, err := client.EnsureTopic(ctx, "orders", settings); err != nil {
		log.Fatal(err)
	}
}

func ExamplePriorityQueue() {
	feeds := client.PriorityQueue("feeds")
	if _, err := feeds.Add(ctx, dray.PriorityMessage{ID: "news"}); err != nil {
		log.Fatal(err)
	}
	pulled, err := feeds.Pull(ctx, dray.PullOptions{Max: 10, Wait: 5 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	for _, feed := range pulled {
		fmt.Println("polling", feed.ID, "from", feed.Breakpoint)
		again := dray.PrioritySettlement{ID: feed.ID, Lock: time.Minute, Breakpoint: "page=2"}
		if _, err := feeds.Ack(ctx, again); err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleRecord_Envelope() {
	record := dray.Record{Payload: []byte(`{"_narad":1,"id":"a","body":{"kg":4},"produced_at":1,"attempts":2}`)}
	envelope, err := record.Envelope()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(envelope.Body), envelope.Attempts)
	// Output: {"kg":4} 2
}
