package recovery

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestMorePartitionsThanDescriptorsLockNobodyOut(t *testing.T) {
	t.Parallel()
	const partitions = 600
	binary, err := harness.Binary()
	require.NoError(t, err)
	dir, address, metricsAddress := t.TempDir(), harness.NewAddr(t), harness.NewAddr(t)
	o := operator{t, address}
	start := func() *harness.Program {
		command := []string{
			"sh", "-c", `ulimit -n 512 && exec "$0" "$@"`,
			binary, "serve", "--data-dir", filepath.Join(dir, "data"), "--listen", address, "--metrics-listen", metricsAddress,
		}
		broker, err := harness.StartProgram(t.Context(), filepath.Join(dir, "log"), command, nil, func(ctx context.Context) error {
			_, err := harness.Get(ctx, "http://"+metricsAddress+"/readyz")
			return err
		})
		require.NoError(t, err)
		t.Cleanup(broker.Kill)
		return broker
	}
	writeToAll := func(offset int64) {
		c, err := client.Dial(t.Context(), client.Config{Brokers: []string{address}, Timeout: patience})
		require.NoError(t, err)
		defer c.Close()
		producer, err := c.NewProducer(t.Context(), "big", client.ProducerConfig{})
		require.NoError(t, err)
		for partition := range partitions {
			require.NoError(t, producer.SendTo(t.Context(), int32(partition), &client.Record{Value: []byte(value("big", partition, offset))}, nil))
		}
		require.NoError(t, producer.Flush(t.Context()))
	}

	broker := start()
	o.run("topic create big --partitions 600")
	writeToAll(0)
	require.NoError(t, broker.Terminate(t.Context()))
	broker = start()
	writeToAll(1)
	require.Equal(t, []record{{0, value("big", 599, 0)}, {1, value("big", 599, 1)}}, o.consume("big", 599))
	o.run("topic delete big")
	require.NotContains(t, broker.Log(), "too many open files")
}
