package client_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/secured"
)

// A write that timed out would end a tls.Conn for good, and the producer would have to log in again.
func TestAWriteOverTLSOutlastsABrokerThatDoesNotRead(t *testing.T) {
	t.Parallel()
	b, ctx := secured.NewBroker(t), t.Context()
	// A partition may have only its first batch in flight, and a few would fit in the socket's buffers.
	const records = 24
	_, err := b.Admin.CreateTopic(ctx, client.TopicSpec{Name: "orders", Partitions: records})
	require.NoError(t, err)
	producer, err := b.Admin.NewProducer(ctx, "orders", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	value := make([]byte, 900<<10)
	rand.Read(value)
	_, err = producer.SendSync(ctx, &client.Record{Value: value})
	require.NoError(t, err)
	connection := client.ProduceConnection(b.Admin, b.TLSAddr)

	require.NoError(t, b.Pause())
	for partition := range int32(records - 1) {
		require.NoError(t, producer.SendTo(ctx, partition, &client.Record{Value: value}, nil))
	}
	time.Sleep(2500 * time.Millisecond) // Two write deadlines.
	blocked := connection.Writing()
	require.NoError(t, b.Resume())
	require.True(t, blocked, "no write was held up, so this proves nothing")
	require.NoError(t, producer.Flush(ctx))
	require.Same(t, connection, client.ProduceConnection(b.Admin, b.TLSAddr))

	consumer, err := b.Admin.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	defer consumer.Close()
	require.NoError(t, consumer.Subscribe(ctx, "orders", client.Start()))
	for read := 0; read < records; {
		polled, err := consumer.Poll(ctx, records)
		require.NoError(t, err)
		for _, record := range polled {
			require.Equal(t, value, record.Value)
			read++
		}
	}
}
