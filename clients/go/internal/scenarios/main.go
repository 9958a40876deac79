// Command scenarios takes the steps that tests/clients/test_scenarios.py lists, through the
// library's public interface, and prints what it saw as JSON. It also measures the library's rate.
//
// Usage: scenarios SCENARIO | scenarios rate produce|batch|consume SECONDS
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"time"

	dray "dray.example/dray/clients/go"
)

type report = map[string]any

var scenarios = map[string]struct {
	run   func(*dray.Client) report
	kills bool
}{
	"bytes":         {run: exactBytes},
	"produce":       {run: produce, kills: true},
	"batches":       {run: batches, kills: true},
	"options":       {run: options},
	"scheduled":     {run: scheduled},
	"leases":        {run: leases},
	"consumers":     {run: consumers},
	"pool":          {run: pool, kills: true},
	"long_handlers": {run: longHandlers},
	"failures":      {run: failures},
	"lost_lease":    {run: lostLease},
	"drain":         {run: drain},
	"hand_off":      {run: handOff, kills: true},
	"replay":        {run: replay},
	"admin":         {run: admin},
	"priority":      {run: priority},
	"errors":        {run: typedErrors},
}

var (
	ctx   = context.Background()
	topic = os.Getenv("DRAY_TOPIC")
)

func main() {
	check(json.NewEncoder(os.Stdout).Encode(run(os.Args[1:])))
}

func run(arguments []string) report {
	if len(arguments) == 3 && arguments[0] == "rate" && rates[arguments[1]] != nil {
		length := must(time.ParseDuration(arguments[2] + "s"))
		return report{"rate": rates[arguments[1]](must(dray.Connect(dray.Config{})), length)}
	}
	if len(arguments) != 1 || scenarios[arguments[0]].run == nil {
		log.Fatal("usage: scenarios SCENARIO | scenarios rate produce|batch|consume SECONDS")
	}
	scenario := scenarios[arguments[0]]
	var config dray.Config
	if scenario.kills {
		config.Tries = 30
	}
	return scenario.run(must(dray.Connect(config)))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func codeOf(err error) dray.Code {
	var refusal *dray.Error
	if errors.As(err, &refusal) {
		return refusal.Code
	}
	check(err)
	return "ok"
}

// kill has the driver kill a node, and returns once it has.
func kill() {
	fmt.Println("kill")
	must(bufio.NewReader(os.Stdin).ReadString('\n'))
}

func create(client *dray.Client, partitions int, settings dray.DeliverySettings) {
	must(client.CreateTopic(ctx, topic, dray.TopicSettings{Partitions: partitions, DeliverySettings: settings}))
}

func leaseOf(length time.Duration) dray.DeliverySettings {
	return dray.DeliverySettings{VisibilityTimeout: dray.Set(length)}
}

var defaults dray.DeliverySettings

func numbers(from, to int) []dray.Message {
	var messages []dray.Message
	for number := from; number < to; number++ {
		messages = append(messages, dray.Text(strconv.Itoa(number)))
	}
	return messages
}

func take(client *dray.Client, consumer string, count int) []*dray.Delivery {
	var taken []*dray.Delivery
	for len(taken) < count {
		options := dray.ReceiveOptions{Consumer: consumer, Max: count - len(taken), Wait: 5 * time.Second}
		taken = append(taken, must(client.Receive(ctx, topic, options))...)
	}
	return taken
}

func takeAndAck(client *dray.Client, consumer string, count int) []*dray.Delivery {
	taken := take(client, consumer, count)
	for _, delivery := range taken {
		check(delivery.Ack(ctx))
	}
	return taken
}

// together runs work on so many goroutines, and waits for them.
func together(count int, work func(index int)) {
	var group sync.WaitGroup
	for index := range count {
		group.Add(1)
		go func() {
			defer group.Done()
			work(index)
		}()
	}
	group.Wait()
}
