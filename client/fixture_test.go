package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// testTimeout only ends tests that would hang.
const testTimeout = 60 * time.Second

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// testBroker is an embedded broker that clients reach only through its proxy.
type testBroker struct {
	*faultProxy
	t      *testing.T
	config server.Config
	server *server.Server
}

func startBroker(t *testing.T) *testBroker {
	listen := harness.NewAddr(t)
	b := &testBroker{t: t, faultProxy: startFaultProxy(t, listen)}
	b.config = server.Config{
		DataDir: t.TempDir(), Listen: []string{listen}, Advertise: []string{b.Addr()}, Logger: slog.New(slog.DiscardHandler),
	}
	b.start()
	t.Cleanup(b.stop)
	return b
}

func (b *testBroker) start() {
	var err error
	b.server, err = server.Start(testContext(b.t), b.config)
	require.NoError(b.t, err)
}

func (b *testBroker) stop() {
	if b.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	require.NoError(b.t, b.server.Stop(ctx))
	b.server = nil
}

func dial(t *testing.T, address string) *client.Client { return dialWithTimeout(t, address, 0) }

func dialWithTimeout(t *testing.T, address string, timeout time.Duration) *client.Client {
	c, err := client.Dial(testContext(t), client.Config{Brokers: []string{address}, Timeout: timeout})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// startTopic returns a client of a new broker that has the topic "t".
func startTopic(t *testing.T, partitions int32, settings map[string]string) (*testBroker, *client.Client) {
	t.Parallel()
	b := startBroker(t)
	c := dial(t, b.Addr())
	createTopic(t, c, client.TopicSpec{Name: "t", Partitions: partitions, Settings: settings})
	return b, c
}

func createTopic(t *testing.T, c *client.Client, spec client.TopicSpec) {
	_, err := c.CreateTopic(testContext(t), spec)
	require.NoError(t, err)
	_, err = c.TopicOffsets(testContext(t), spec.Name, client.End())
	require.NoError(t, err)
}

func partitionOfT(index int32) client.TopicPartition {
	return client.TopicPartition{Topic: "t", Partition: index}
}

func newProducer(t *testing.T, c *client.Client, config client.ProducerConfig) *client.Producer {
	p, err := c.NewProducer(testContext(t), "t", config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func subscribe(t *testing.T, c *client.Client, config client.ConsumerConfig, from client.Position) *client.Consumer {
	k, err := c.NewConsumer(config)
	require.NoError(t, err)
	t.Cleanup(k.Close)
	require.NoError(t, k.Subscribe(testContext(t), "t", from))
	return k
}

func valueRecord(value string) *client.Record { return &client.Record{Value: []byte(value)} }

// numbered returns the values from from up to until.
func numbered(from, until int) []string {
	var values []string
	for i := from; i < until; i++ {
		values = append(values, fmt.Sprintf("record %06d", i))
	}
	return values
}

func sendValues(t *testing.T, p *client.Producer, partition int32, values ...string) {
	ctx := testContext(t)
	for _, value := range values {
		require.NoError(t, p.SendTo(ctx, partition, valueRecord(value), nil))
	}
}

// produceValues stores values in one partition of "t", in as few batches as it can.
func produceValues(t *testing.T, c *client.Client, partition int32, values ...string) {
	p := newProducer(t, c, client.ProducerConfig{Linger: time.Hour})
	sendValues(t, p, partition, values...)
	require.NoError(t, p.Flush(testContext(t)))
}

func pollValues(t *testing.T, k *client.Consumer, count int) []string {
	ctx := testContext(t)
	var values []string
	for len(values) < count {
		records, err := k.Poll(ctx, count-len(values))
		require.NoError(t, err)
		for _, record := range records {
			values = append(values, string(record.Value))
		}
	}
	return values
}

func pollError(t *testing.T, k *client.Consumer) error {
	ctx := testContext(t)
	for {
		records, err := k.Poll(ctx, 0)
		require.Empty(t, records)
		if err != nil {
			return err
		}
	}
}

// storedValues returns all that one partition of "t" holds.
func storedValues(t *testing.T, c *client.Client, index int32) []string {
	ctx, partition := testContext(t), partitionOfT(index)
	k, err := c.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	defer k.Close()
	require.NoError(t, k.Assign(ctx, map[client.TopicPartition]client.Position{partition: client.Start()}))
	var values []string
	for {
		records, err := k.Poll(ctx, 0)
		require.NoError(t, err)
		for _, record := range records {
			values = append(values, string(record.Value))
		}
		if at, _ := k.Progress(partition); at.HighWatermark >= 0 && at.Offset >= at.HighWatermark {
			return values
		}
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for ctx := testContext(t); !condition(); time.Sleep(5 * time.Millisecond) {
		require.NoError(t, ctx.Err())
	}
}
