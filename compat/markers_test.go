package compat

import (
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// markerBlind clients know no control batches, and hand a marker to the application as a record.
var markerBlind = []string{"kafka-go", "kafka-python-2"}

func TestEachClientReadsPastAMarker(t *testing.T) {
	runTogether(startCluster(t), drivers, func(c *cluster, client driver) {
		topic := c.createTopic(1, nil)
		producer := c.franz(kgo.TransactionalID(topic))
		require.NoError(c.t, producer.BeginTransaction())
		require.NoError(c.t, producer.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Value: []byte("committed")}).FirstErr())
		require.NoError(c.t, producer.EndTransaction(c.ctx, kgo.TryCommit))
		c.awaitStored(topic, 2)
		franzProduce(c, topic, []string{"later"})
		count := 2
		if slices.Contains(markerBlind, path.Base(c.t.Name())) {
			count++
		}
		values := client.consume(c, topic, count)
		require.Equal(c.t, []string{"committed", "later"}, []string{values[0], values[count-1]})
	})
}
