package compat

import (
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
)

// compactedTopic has the values "first" and "kept". Compaction keeps each producer's
// last batch, so four emptied ones lie between them, and the log ends in five.
func (c *cluster) compactedTopic() string {
	topic := c.createTopic(1, map[string]string{"cleanup": "compact", "segment-time": "1ms", "tombstone-time": "1ms"})
	write := func(key string, value []byte, producers int) {
		for range producers {
			c.nativeProduce(topic, "none", []client.Record{{Key: []byte(key), Value: value}})
		}
	}
	write("first", []byte("first"), 1)
	write("twice", []byte("superseded"), 4)
	write("twice", []byte("kept"), 1)
	write("deleted", []byte("deleted"), 4)
	write("deleted", nil, 1)
	c.until(func() bool {
		batches, records := 0, int32(0)
		// A fetch may end with a segment, and the tombstone lie in the next.
		for rest := c.fetchRaw(topic, 0); len(rest) > 0; batches++ {
			batch, after, err := codec.NextBatch(rest)
			require.NoError(c.t, err)
			if records, rest = records+batch.RecordCount(), after; len(rest) == 0 {
				rest = c.fetchRaw(topic, batch.NextOffset())
			}
		}
		return batches >= 6 && records == 2
	})
	return topic
}

func TestEachClientReadsACompactedLogToItsEnd(t *testing.T) {
	c := startCluster(t)
	runTogether(c, drivers, func(c *cluster, client driver) {
		topic := c.compactedTopic()
		require.Equal(c.t, []string{"first", "kept"}, client.consume(c, topic, 2))
		franzProduce(c, topic, []string{"later"})
		require.Equal(c.t, []string{"later"}, client.consume(c, topic, 1))
	})
	c.run("kafka-go waits", waitAtTheEmptiedEnd)
}

// After a reply of nothing but emptied batches, kafka-go would go back to offset 1.
func waitAtTheEmptiedEnd(c *cluster) {
	topic := c.compactedTopic()
	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: c.Addrs(), Topic: topic, MaxWait: 200 * time.Millisecond})
	expect := func(value string) {
		message, err := reader.ReadMessage(c.ctx)
		require.NoError(c.t, err)
		require.Equal(c.t, value, string(message.Value))
	}
	expect("first")
	expect("kept")
	var fetches int64
	c.until(func() bool { fetches += reader.Stats().Fetches; return fetches >= 5 })
	franzProduce(c, topic, []string{"later"})
	expect("later")
	require.NoError(c.t, reader.Close())
}
