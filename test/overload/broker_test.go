//go:build overload

package overload

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

const (
	// capBytes is what a broker with the default --memory of 192 MiB may ever have resident.
	capBytes = 320 << 20
	// patience is below the 30 s after which any stalled connection is closed,
	// so a bystander that has to wait for that fails.
	patience = 20 * time.Second
	// loadTime is the least that a load lasts.
	loadTime = 4 * time.Second

	goroutines  = "go_goroutines"
	descriptors = "process_open_fds"
)

// broker is a single broker, and a client of it that behaves.
type broker struct {
	*harness.Program

	t                    *testing.T
	address, metricsAddr string
	// patience is how long the bystander waits for a round trip.
	patience time.Duration
	config   client.Config
	client   *client.Client
	producer *client.Producer
	consumer *client.Consumer
}

// startBroker starts a broker that may open descriptorLimit files.
func startBroker(t *testing.T, descriptorLimit int, flags ...string) *broker {
	return startBrokerFor(t, client.Config{}, descriptorLimit, flags...)
}

// startBrokerFor has the well-behaved clients log in with credentials.
func startBrokerFor(t *testing.T, credentials client.Config, descriptorLimit int, flags ...string) *broker {
	binary, err := harness.Binary()
	require.NoError(t, err)
	b, dir := &broker{t: t, patience: patience, address: harness.NewAddr(t), metricsAddr: harness.NewAddr(t)}, t.TempDir()
	command := []string{
		"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, descriptorLimit),
		binary, "serve", "--data-dir", filepath.Join(dir, "data"), "--listen", b.address, "--metrics-listen", b.metricsAddr,
	}
	b.Program, err = harness.StartProgram(t.Context(), filepath.Join(dir, "log"), append(command, flags...), nil, func(ctx context.Context) error {
		_, err := harness.Get(ctx, "http://"+b.metricsAddr+"/readyz")
		return err
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		b.Kill()
		if t.Failed() {
			t.Log(b.LogTail())
		}
	})

	b.config = credentials
	b.config.Brokers, b.config.Timeout = []string{b.address}, 5*patience
	b.client, err = client.Dial(t.Context(), b.config)
	require.NoError(t, err)
	t.Cleanup(b.client.Close)
	// Each of the bystander's records opens a new segment.
	b.createTopic("bystander", 1, map[string]string{"segment-bytes": "1KiB"})
	b.producer, err = b.client.NewProducer(t.Context(), "bystander", client.ProducerConfig{})
	require.NoError(t, err)
	t.Cleanup(b.producer.Close)
	b.consumer, err = b.client.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	t.Cleanup(b.consumer.Close)
	require.NoError(t, b.consumer.Subscribe(t.Context(), "bystander", client.Start()))
	b.roundTrip(0)
	return b
}

func (b *broker) createTopic(name string, partitions int32, settings map[string]string) {
	_, err := b.client.CreateTopic(b.t.Context(), client.TopicSpec{Name: name, Partitions: partitions, Settings: settings})
	require.NoError(b.t, err)
	_, err = b.client.TopicOffsets(b.t.Context(), name, client.End())
	require.NoError(b.t, err)
}

// roundTrip has the bystander produce and consume a record. Every other one is
// too large for the allowance that each connection has in a full broker.
func (b *broker) roundTrip(turn int) {
	ctx, cancel := context.WithTimeout(b.t.Context(), b.patience)
	defer cancel()
	value := fmt.Appendf(make([]byte, 1<<10+turn%2*(64<<10)), "%d", turn)
	ack, err := b.producer.SendSync(ctx, &client.Record{Value: value})
	require.NoError(b.t, err, "the bystander cannot produce")
	var records []client.Record
	for len(records) == 0 {
		records, err = b.consumer.Poll(ctx, 1)
		require.NoError(b.t, err, "the bystander cannot consume")
	}
	require.Equal(b.t, ack.Offset, records[0].Offset)
	require.Equal(b.t, value, records[0].Value)
}

// load is what one misbehaving client does, until ctx ends or it is cut off.
type load func(ctx context.Context)

// endure runs count of each load beside the bystander, for loadTime and until the
// metric evidence has been above 0. Then the broker has to recover.
func (b *broker) endure(evidence string, count int, loads ...load) {
	before := b.metrics()
	ctx, cancel := context.WithCancel(b.t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	for range count {
		for _, load := range loads {
			clients.Go(func() { load(ctx) })
		}
	}

	var slowest time.Duration
	turn, overloaded := 0, false
	for began := time.Now(); time.Since(began) < loadTime || turn < 4 || !overloaded; turn++ {
		sent := time.Now()
		b.roundTrip(turn)
		slowest = max(slowest, time.Since(sent))
		require.LessOrEqual(b.t, b.peakBytes(), capBytes, "the broker went past its memory cap")
		overloaded = overloaded || b.metrics().peak(evidence) > 0
		require.True(b.t, overloaded || time.Since(began) < 2*patience, "%s never rose, so the load proves nothing", evidence)
		time.Sleep(50 * time.Millisecond) // The bystander's pace.
	}
	cancel()
	clients.Wait()
	b.awaitRecovery(before)
	b.t.Logf("peak %d MiB; the bystander made %d round trips, the slowest in %v", b.peakBytes()>>20, turn, slowest.Round(time.Millisecond))
}

func (b *broker) awaitRecovery(before metrics) {
	const slack = 20
	for deadline := time.Now().Add(2 * patience); ; time.Sleep(100 * time.Millisecond) {
		now := b.metrics()
		connections := now.peak("echolog_connections") - before.peak("echolog_connections")
		routines, heldBytes := now.peak(goroutines)-before.peak(goroutines), now.peak("echolog_memory_used_bytes")
		if connections <= 0 && routines < slack && heldBytes < 64<<10 {
			break
		}
		require.True(b.t, time.Now().Before(deadline), "left over: %d connections, %d goroutines, %d bytes", connections, routines, heldBytes)
	}
	b.roundTrip(1)
	newcomer, err := client.Dial(b.t.Context(), b.config)
	require.NoError(b.t, err)
	newcomer.Close()
	require.LessOrEqual(b.t, b.peakBytes(), capBytes, "the broker went past its memory cap")
	require.NotContains(b.t, b.Log(), "level=ERROR")
}

func (b *broker) peakBytes() int { return peakBytes(b.t, b.PID()) }

// peakBytes is the kernel's high-water mark of resident memory, so no spike is missed.
func peakBytes(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	require.NotNil(t, match, "the broker is gone")
	kibibytes, err := strconv.Atoi(string(match[1]))
	require.NoError(t, err)
	return kibibytes << 10
}

func (b *broker) metrics() metrics {
	text, err := harness.Get(b.t.Context(), "http://"+b.metricsAddr+"/metrics")
	require.NoError(b.t, err)
	return metrics(text)
}

// metrics is the text of /metrics.
type metrics string

// peak returns the largest value of the series whose name and labels match pattern.
func (m metrics) peak(pattern string) int {
	var peak float64
	for _, match := range regexp.MustCompile(`\n`+pattern+`(?:\{.*\})? (\S+)`).FindAllStringSubmatch(string(m), -1) {
		value, _ := strconv.ParseFloat(match[1], 64)
		peak = math.Max(peak, value)
	}
	return int(peak)
}
