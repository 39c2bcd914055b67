package console

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

var linger = flag.Duration("linger", 0, "stay so long at each stage of the tour, to fill the plots")

// background runs work until stop is called, or the test ends.
func background(t *testing.T, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(ctx); ctx.Err() == nil {
			assert.NoError(t, err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// trade writes orders in waves, at about perSecond.
func trade(t *testing.T, c *client.Client, topic string, perSecond float64) (stop func()) {
	producer, err := c.NewProducer(t.Context(), topic, client.ProducerConfig{})
	require.NoError(t, err)
	return background(t, func(ctx context.Context) (err error) {
		ticker := time.NewTicker(time.Second / 4)
		defer ticker.Stop()
		for id, began := 480_000, time.Now(); err == nil && ctx.Err() == nil; <-ticker.C {
			seconds := time.Since(began).Seconds()
			for range int(perSecond / 4 * (1 + math.Sin(seconds/7)/5 + math.Sin(seconds/2.3)/12)) {
				id++
				value := fmt.Appendf(nil, `{"order":%d,"status":%q,"total":%.2f,"gift":%t,"items":[{"sku":"SKU-%d","count":%d}]}`,
					id, []string{"placed", "paid", "shipped"}[rand.N(3)], rand.Float64()*200, rand.N(9) == 0, 1000+rand.N(9000), 1+rand.N(4))
				err = producer.Send(ctx, &client.Record{Key: fmt.Appendf(nil, "customer-%d", rand.N(5000)), Value: value}, nil)
			}
		}
		return err
	})
}

func consume(t *testing.T, c *client.Client, group, topic string) (stop func()) {
	member, err := c.NewGroupConsumer(t.Context(), client.GroupConfig{Group: group, Topics: []string{topic}, CommitInterval: time.Second / 2})
	require.NoError(t, err)
	return background(t, func(ctx context.Context) (err error) {
		for err == nil {
			_, err = member.Poll(ctx, 0)
		}
		closing, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = member.Close(closing)
		return err
	})
}

// The README's picture comes from this test: see make console-screenshot.
func TestATourOfAClusterWhileAGroupMovesIn(t *testing.T) {
	t.Parallel()
	old := harness.NewBroker(t, harness.BrokerOptions{})
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: 20 * time.Second, ReplicaLag: 20 * time.Second})
	source, target := dial(t, old.Addr()), dial(t, cluster.Addrs()...)
	createTopic(t, source, client.TopicSpec{Name: "orders", Partitions: 6})
	createTopic(t, source, client.TopicSpec{Name: "payments", Partitions: 2})
	createTopic(t, target, client.TopicSpec{Name: "customers", Partitions: 2, Settings: map[string]string{"cleanup": "compact"}})
	createTopic(t, target, client.TopicSpec{Name: "archive", Partitions: 1, Replicas: 1})
	produce(t, target, "archive", client.Record{Value: make([]byte, 900<<10)}, client.Record{Value: make([]byte, 900<<10)}, client.Record{Value: make([]byte, 900<<10)})
	stopOrders := trade(t, source, "orders", 2400)
	trade(t, source, "payments", 800)
	trade(t, target, "customers", 120)
	stopBilling := consume(t, source, "billing", "orders")
	consume(t, source, "fraud-check", "payments")
	consume(t, target, "search-index", "customers")
	mirror := startCommand(t, func(context.Context) error { return nil }, "mirror", "--from", old.Addr(), "--brokers", cluster.BrokerList(), "--follow")
	address, _ := startConsole(t, cluster.BrokerList())

	b := openTab(t, address, "/mirrors")
	b.see(".list", "billing on the source")
	b.see("tr", "orders")
	time.Sleep(*linger)
	stopBilling()
	b.see(".list", "billing ready to move")
	time.Sleep(*linger / 2)
	consume(t, target, "billing", "orders")
	b.see(".list", "billing moved here")
	time.Sleep(*linger)
	b.screenshot("mirrors")

	b.click("Overview")
	b.await(`document.querySelectorAll('.chart .line').length === 2 && /^[1-9]/.test(document.querySelector('.card .aside b').textContent)`)
	b.see(".card", "Mirror of")
	b.see("tr", "billingstable")
	b.resize(1280, 728)
	b.screenshot("overview")
	b.resize(1280, 860)
	require.NoError(t, b.page.Mouse.MoveTo(proto.Point{X: 600, Y: 260}))
	b.see(".readout", "/s")

	producer, err := target.NewTransactionalProducer(t.Context(), client.TransactionConfig{TransactionalID: "invoicer-1", TransactionTimeout: 10 * time.Minute})
	require.NoError(t, err)
	transaction, err := producer.Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, transaction.Send(t.Context(), "archive", &client.Record{Value: []byte("open")}, nil))
	archive, err := target.Topic(t.Context(), "archive")
	require.NoError(t, err)
	_, err = target.MovePartition(t.Context(), client.TopicPartition{Topic: "archive"}, []int32{archive.Partitions[0].Leader%3 + 1}, client.MoveOptions{Rate: 16 << 10})
	require.NoError(t, err)
	for _, view := range [][4]string{
		{"topics", "/topics", "tr", "ordersmirroredin sync"},
		{"records", "/topics/orders/records?follow=1", ".records", "customer-"},
		{"partitions", "/topics/orders/partitions", "tr", "in sync"},
		{"groups", "/groups", "tr", "search-index"},
		{"group", "/groups/billing", "tr", "shop"},
		{"members", "/groups/billing/members", "tr", "orders/5"},
		{"transactions", "/transactions", "tr", "archive/0"},
		{"moves", "/moves", "tr", "left"},
	} {
		b.visit(view[1])
		b.see(view[2], view[3])
		b.screenshot(view[0])
	}

	stopOrders()
	mirror.Kill()
	cluster.Broker(3).Kill()
	require.NoError(t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}.Call(b.page))
	b.visit("/brokers")
	b.see("tr", "down")
	b.see(".notice", "roker 3")
	b.screenshot("brokers-dark")
	b.visit("/")
	b.see(".card", "not running")
	b.screenshot("overview-dark")
	b.resize(420, 860)
	require.Equal(t, "420", b.eval(`document.documentElement.scrollWidth`), "a narrow window must not scroll sideways")
	b.screenshot("narrow-dark")
}
