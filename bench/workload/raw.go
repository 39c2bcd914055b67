package workload

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/echolog/echolog/bench/rawload"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
)

// rawLoad is prebuilt batches in raw frames.
type rawLoad struct {
	// text puts lines of source code in place of random records of recordBytes.
	text                    bool
	recordBytes, batchBytes int
	partitions, connections int
	// batchesInFlight is per connection.
	batchesInFlight int
	// consume times reading from the page cache, and cold from the disk.
	consume, cold bool
	// maxBytes, unless 0, ends a produce sooner than the run's limit does.
	maxBytes int64
}

func size(sizeBytes int) string {
	return strings.Replace(humanize.IBytes(uint64(sizeBytes)), ".0", "", 1)
}

func (l rawLoad) shape() string {
	records := size(l.recordBytes) + " records"
	if l.text {
		records = "lines of Go's source code"
	}
	return fmt.Sprintf("Raw frames of %s. Batch: %s. Partitions: %d. Connections: %d. In flight: %s",
		records, size(l.batchBytes), l.partitions, l.connections, size(l.connections*l.batchesInFlight*l.batchBytes))
}

func (l rawLoad) on(name string, systems ...system.System) *workload {
	return &workload{name: name, shape: l.shape(), systems: systems, partitions: l.partitions, run: l.run}
}

func (l rawLoad) run(ctx context.Context, t *trial) error {
	log, err := l.open(ctx, t, "raw")
	if err != nil {
		return err
	}
	if err := log.timeProduce(ctx, t); err != nil || t.server.Name == system.Sink.Name {
		return err
	}
	if err := log.verify(ctx); err != nil {
		return err
	}
	consume := func(meter *perf.Meter) error { return rawload.Consume(ctx, log.topic, meter) }
	if l.consume {
		if _, err := t.timed(ctx, "consume", consume); err != nil {
			return err
		}
	}
	if !l.cold {
		return nil
	}
	if err := t.server.Evict(); err != nil {
		return err
	}
	_, err = t.timed(ctx, "cold consume", consume)
	return err
}

// rawLog is a topic, the connections that write it, and what they have written.
type rawLog struct {
	load     rawLoad
	topic    rawload.Topic
	producer *rawload.Producer
	sent     perf.Tally
}

// open creates a topic, where the system has such things, and connects to it.
func (l rawLoad) open(ctx context.Context, t *trial, name string) (*rawLog, error) {
	log := &rawLog{load: l}
	var err error
	if log.topic, err = l.createTopic(ctx, t, client.TopicSpec{Name: name, Replicas: int32(t.server.Replicas)}); err != nil {
		return nil, err
	}
	return log, log.connect(ctx, t)
}

func (l rawLoad) createTopic(ctx context.Context, t *trial, spec client.TopicSpec) (topic rawload.Topic, err error) {
	pool := perf.RandomPool(l.recordBytes)
	if l.text {
		if pool, err = sourceLines(ctx); err != nil {
			return topic, err
		}
	}
	topic = rawload.Topic{Framing: rawload.Native{}, Batches: rawload.NewBatches(pool, l.batchBytes)}
	if t.server.Name == system.EchoLogKafka.Name {
		topic.Framing = rawload.Kafka{}
	}
	for i := range l.partitions {
		topic.Partitions = append(topic.Partitions, rawload.Partition{ID: codec.PartitionID{Index: int32(i)}, Topic: spec.Name, Address: t.server.Addrs[0]})
	}
	if len(t.server.Brokers) == 0 {
		return topic, nil
	}
	spec.Partitions = int32(l.partitions)
	created, err := t.server.CreateTopic(ctx, spec)
	if err != nil {
		return topic, err
	}
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		partition.Address = t.server.Brokers[created.Partitions[i].Leader-1].Addr()
		if err := partition.ID.Topic.UnmarshalText([]byte(created.ID)); err != nil {
			return topic, err
		}
	}
	return topic, nil
}

func (l *rawLog) connect(ctx context.Context, t *trial) (err error) {
	if l.producer, err = rawload.NewProducer(ctx, l.topic, l.load.connections, l.load.batchesInFlight); err == nil {
		t.server.OnClose(l.producer.Close)
	}
	return err
}

// fill produces without a clock.
func (l *rawLog) fill(acks codec.Acks, duration time.Duration, maxBytes int64) error {
	meter := perf.NewMeter()
	err := l.producer.Produce(acks, duration, maxBytes, meter)
	l.sent.Add(meter.Result().Tally)
	return err
}

func (l *rawLog) timeProduce(ctx context.Context, t *trial) error {
	duration, maxBytes := t.duration, cmp.Or(l.load.maxBytes, t.settings.MaxBytes)
	// A log's first write creates its files, which the ceiling does as it starts.
	if err := l.fill(codec.AcksAll, time.Minute, int64(l.load.partitions*l.load.batchBytes)); err != nil {
		return err
	}
	if err := l.fill(codec.AcksAll, duration/warmupShare, maxBytes/warmupShare); err != nil {
		return err
	}
	result, err := t.timed(ctx, "produce", func(meter *perf.Meter) error { return l.producer.Produce(codec.AcksAll, duration, maxBytes, meter) })
	l.sent.Add(result.Tally)
	return err
}

func (l *rawLog) verify(ctx context.Context) error { return rawload.Verify(ctx, l.topic, l.sent) }

// awaitCommitted waits until the one partition's committed end is past all that was sent.
func (l *rawLog) awaitCommitted(ctx context.Context) error {
	partition := l.topic.Partitions[0]
	return system.Await(ctx, time.Millisecond, func() error {
		conn, err := rawload.Dial(ctx, partition.Address, rawload.Native{})
		if err != nil {
			return err
		}
		defer conn.Close()
		query := codec.OffsetQuery{PartitionID: partition.ID, LeaderEpoch: codec.NoEpoch, TimeMillis: codec.TimeEnd}
		reply, err := rawload.Call[codec.ListOffsetsReply](conn, codec.TypeListOffsets, codec.ListOffsetsRequest{Partitions: []codec.OffsetQuery{query}})
		if err != nil {
			return err
		}
		if end := reply.Partitions[0]; end.Err != nil || end.Offset < l.sent.Records {
			return fmt.Errorf("%d records were sent, and the end is %+v", l.sent.Records, end)
		}
		return nil
	})
}

// sourceLines returns the lines of one large package of the Go distribution.
func sourceLines(ctx context.Context) (*perf.Pool, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("find Go's source code: %w", err)
	}
	paths, err := filepath.Glob(filepath.Join(string(bytes.TrimSpace(root)), "src", "runtime", "*.go"))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("no source code under %s", root)
	}
	var lines [][]byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		lines = append(lines, bytes.Split(text, []byte("\n"))...)
	}
	return perf.NewPool(lines), nil
}
