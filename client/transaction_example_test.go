package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/echolog/echolog/client"
)

// examplePrint prints a topic's first records.
func examplePrint(ctx context.Context, c *client.Client, topic string, count int) {
	consumer := must(c.NewConsumer(client.ConsumerConfig{}))
	defer consumer.Close()
	mustSucceed(consumer.Subscribe(ctx, topic, client.Start()))
	for count > 0 {
		for _, record := range must(consumer.Poll(ctx, count)) {
			fmt.Printf("%s: %s\n", topic, record.Value)
			count--
		}
	}
}

// Readers get both records, or neither.
func ExampleTransactionalProducer() {
	address, stop := exampleBroker()
	defer stop()
	ctx := context.Background()
	c := must(client.Dial(ctx, client.Config{Brokers: []string{address}}))
	defer c.Close()
	must(c.CreateTopic(ctx, client.TopicSpec{Name: "debits"}))
	must(c.CreateTopic(ctx, client.TopicSpec{Name: "credits"}))

	producer := must(c.NewTransactionalProducer(ctx, client.TransactionConfig{TransactionalID: "teller-1"}))
	defer func() { mustSucceed(producer.Close(ctx)) }()
	tx := must(producer.Begin(ctx))
	mustSucceed(tx.Send(ctx, "debits", &client.Record{Value: []byte("alice 5")}, nil))
	mustSucceed(tx.Send(ctx, "credits", &client.Record{Value: []byte("bob 5")}, nil))
	mustSucceed(tx.Commit(ctx))

	examplePrint(ctx, c, "debits", 1)
	examplePrint(ctx, c, "credits", 1)
	// Output:
	// debits: alice 5
	// credits: bob 5
}

// Each job gets one result, however often this program is killed and started again.
func ExampleClient_Process() {
	c, stop := exampleJobs(context.Background())
	defer stop()
	ctx, shutDown := context.WithCancel(context.Background())
	must(c.CreateTopic(ctx, client.TopicSpec{Name: "results"}))
	go func() {
		defer shutDown()
		examplePrint(ctx, c, "results", 3)
	}()

	config := client.ProcessConfig{Input: client.GroupConfig{Group: "workers", Topics: []string{"jobs"}}}
	err := c.Process(ctx, config, func(ctx context.Context, job *client.Record, out client.Output) error {
		return out.Send(ctx, "results", &client.Record{Key: job.Key, Value: bytes.ToUpper(job.Value)})
	})
	if !errors.Is(err, context.Canceled) {
		mustSucceed(err)
	}
	// Output:
	// results: RESIZE
	// results: ENCODE
	// results: PUBLISH
}
