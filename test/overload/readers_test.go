//go:build overload

package overload

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

// Each slow reader asks for 4 MiB. If the kernel were handed all that, it would
// run out of memory for sockets, and drop the fast reader's packets too.
func TestSlowReadersCostOnlyThemselves(t *testing.T) {
	const slowReaders, storedBytes, budgetBytes = 3000, 64 << 20, 64 << 20
	for name, test := range map[string]struct {
		batchBytes, maxQueuedBytes int
		someAreClosed              bool
	}{
		"small batches": {16 << 10, 2 * budgetBytes, false},
		// A reply's first batch is whole, so these replies cannot shrink.
		"large batches": {500 << 10, 5 * budgetBytes, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, manyDescriptors)
			stored, records := b.newTopic("stored", 1), storedBytes/test.batchBytes
			b.keepAll(stored.name)
			b.fill(stored.name, records, test.batchBytes)
			alone := b.fastestRead(stored.name, records)

			before := b.metrics()
			ctx, cancel := context.WithCancel(t.Context())
			var crowd sync.WaitGroup
			defer crowd.Wait()
			defer cancel()
			var answered atomic.Int64
			for range slowReaders {
				crowd.Go(func() { b.readSlowly(stored.kafkaFetch(1), sync.OnceFunc(func() { answered.Add(1) }))(ctx) })
			}
			require.Eventually(t, func() bool { return answered.Load() == slowReaders }, 3*patience, 10*time.Millisecond)
			for deadline := time.Now().Add(patience); b.sendQueueBytes() > test.maxQueuedBytes; time.Sleep(100 * time.Millisecond) {
				require.True(t, time.Now().Before(deadline), "the kernel holds %d MiB", b.sendQueueBytes()>>20)
			}

			beside, queuedBytes, closed := b.fastestRead(stored.name, records), b.sendQueueBytes(), b.metrics().peak(stalled)
			t.Logf("%v alone, %v beside slow readers; %d MiB in send queues; %d readers closed", alone, beside, queuedBytes>>20, closed)
			require.Less(t, beside, 4*alone)
			require.Greater(t, queuedBytes, budgetBytes/2, "the readers are not slow, so the load proves nothing")
			require.Equal(t, test.someAreClosed, closed > slowReaders/20)
			cancel()
			crowd.Wait()
			b.awaitRecovery(before)
		})
	}
}

func (b *broker) keepAll(topic string) {
	_, err := b.client.AlterTopic(b.t.Context(), topic, client.TopicChange{Reset: []string{"retention-bytes"}})
	require.NoError(b.t, err)
}

// fill stores each record in a batch of its own.
func (b *broker) fill(topic string, records, sizeBytes int) {
	producer, err := b.client.NewProducer(b.t.Context(), topic, client.ProducerConfig{BatchBytes: sizeBytes})
	require.NoError(b.t, err)
	defer producer.Close()
	for range records {
		require.NoError(b.t, producer.Send(b.t.Context(), &client.Record{Value: make([]byte, sizeBytes)}, nil))
	}
	require.NoError(b.t, producer.Flush(b.t.Context()))
}

// fastestRead reads a whole topic five times, each on a new connection.
func (b *broker) fastestRead(topic string, records int) time.Duration {
	ctx, cancel := context.WithTimeout(b.t.Context(), 3*patience)
	defer cancel()
	fastest := 3 * patience
	for range 5 {
		began := time.Now()
		reader, err := client.Dial(ctx, client.Config{Brokers: []string{b.address}})
		require.NoError(b.t, err)
		consumer, err := reader.NewConsumer(client.ConsumerConfig{})
		require.NoError(b.t, err)
		require.NoError(b.t, consumer.Subscribe(ctx, topic, client.Start()))
		for read := 0; read < records; {
			polled, err := consumer.Poll(ctx, 0)
			require.NoError(b.t, err)
			read += len(polled)
		}
		fastest = min(fastest, time.Since(began))
		reader.Close()
	}
	return fastest
}

// readSlowly takes 16 KiB a second, and asks again when it has a whole reply.
func (b *broker) readSlowly(fetch []byte, answered func()) load {
	const stepBytes = 16 << 10
	return b.connect(fetch, func(ctx context.Context, socket net.Conn) {
		defer answered()
		for ctx.Err() == nil {
			var left int32
			if _, err := socket.Write(fetch); err != nil || binary.Read(socket, binary.BigEndian, &left) != nil {
				return
			}
			for answered(); left > 0 && pause(ctx, time.Second); left -= stepBytes {
				if _, err := io.CopyN(io.Discard, socket, int64(min(left, stepBytes))); err != nil {
					return
				}
			}
		}
	})
}

// sendQueueBytes is the kernel's own count, over the sockets of the client port. It includes closed ones.
func (b *broker) sendQueueBytes() (total int) {
	table, err := os.ReadFile("/proc/net/tcp")
	require.NoError(b.t, err)
	row := regexp.MustCompile(fmt.Sprintf(`\d: \w{8}:%04X \S+ \w\w (\w{8}):`, netip.MustParseAddrPort(b.address).Port()))
	for _, match := range row.FindAllSubmatch(table, -1) {
		queued, err := strconv.ParseInt(string(match[1]), 16, 64)
		require.NoError(b.t, err)
		total += int(queued)
	}
	return total
}
