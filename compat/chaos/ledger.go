//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/check"
)

const (
	outputPartitions = 3

	nativeProcessor, kafkaProcessor = "native processor", "Kafka processor"
)

// ledger is the load of transactions. A processor of each protocol consumes the round's topic in a
// group of its own, and writes to a second topic, of which a reader of each protocol reads what has committed.
type ledger struct {
	*load
	output  client.Topic
	history check.Transactions

	begun, zombies, readByNative, readByKafka atomic.Int64
}

func (l *load) outputTopic() string { return l.Topic + "-output" }

func startLedger(ctx context.Context, load *load) (*ledger, error) {
	output, err := load.CreateTopic(ctx, client.TopicSpec{
		Name: load.outputTopic(), Partitions: outputPartitions, Replicas: brokers, Settings: map[string]string{"segment-bytes": "8KiB"},
	})
	if err != nil {
		return nil, err
	}
	l := &ledger{load: load, output: output}
	l.start(ctx, nativeProcessor, l.keepProcessing(l.processNative))
	l.start(ctx, kafkaProcessor, l.keepProcessing(l.processKafka))
	l.start(ctx, "native committed reader", l.readNative)
	l.start(ctx, "Kafka committed reader", l.readKafka)
	return l, nil
}

// idOf returns a processor's transactional id, which names its group too.
func (l *ledger) idOf(processor string) string { return l.Topic + "-" + strings.Fields(processor)[0] }

func partitionName(partition int32) string { return fmt.Sprint("output/", partition) }

func sourceName(group string, partition int32) string { return fmt.Sprint(group, "/", partition) }

// reader returns what notes the records of one reader, which begins at the start.
func (l *ledger) reader(name string, count *atomic.Int64) func(partition int32, offset int64, value []byte) {
	var next [outputPartitions]int64
	return func(partition int32, offset int64, value []byte) {
		l.history.Read(name, partitionName(partition), next[partition], offset+1, check.Record{Offset: offset, Value: string(value)})
		next[partition] = offset + 1
		count.Add(1)
	}
}

func (l *ledger) readNative(ctx context.Context, name string) error {
	consumer, err := l.Client.NewConsumer(client.ConsumerConfig{})
	if err != nil {
		return err
	}
	defer consumer.Close()
	if err := consumer.Subscribe(ctx, l.output.Name, client.Start()); err != nil {
		return err
	}
	for note := l.reader(name, &l.readByNative); ; {
		records, err := consumer.Poll(ctx, 0)
		if err != nil {
			return err
		}
		for _, record := range records {
			note(record.Partition, record.Offset, record.Value)
		}
	}
}

func (l *ledger) readKafka(ctx context.Context, name string) error {
	franz, err := l.dialKafka(kgo.ConsumeTopics(l.output.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer franz.Close()
	for note := l.reader(name, &l.readByKafka); ; {
		fetches := franz.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			note(record.Partition, record.Offset, record.Value)
		}
	}
}

// verify waits until both processors are through their input, which has ended, and has the checker judge.
func (l *ledger) verify(ctx context.Context, inputEnds []int64) error {
	var end check.Ending
	err := l.Await(ctx, "every transaction to end and be read", func(ctx context.Context) (err error) {
		if end.Offsets, err = l.finalOffsets(ctx, inputEnds); err != nil {
			return err
		}
		if end.Partitions, err = l.settledOutput(ctx); err != nil {
			return err
		}
		if native, kafka, committed := l.readByNative.Load(), l.readByKafka.Load(), int64(l.history.Outcomes().Committed); min(native, kafka) < committed*outputPartitions {
			return fmt.Errorf("of %d committed records, the native reader has %d and the Kafka one %d", committed*outputPartitions, native, kafka)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id := int32(1); id <= brokers; id++ {
		if err := l.readReplica(ctx, id, end.Partitions); err != nil {
			return err
		}
	}
	if err := l.history.Verify(end); err != nil {
		return err
	}
	told := l.history.Outcomes()
	l.Say("both processors handled each input once: %d transactions committed, %d aborted, %d got no answer; none of %d zombies committed",
		told.Committed, told.Aborted, told.Untold, l.zombies.Load())
	return nil
}

func (l *ledger) finalOffsets(ctx context.Context, inputEnds []int64) (map[string]int64, error) {
	offsets := make(map[string]int64)
	for _, group := range []string{l.idOf(nativeProcessor), l.idOf(kafkaProcessor)} {
		described, err := l.Client.DescribeGroup(ctx, group)
		if err != nil {
			return nil, err
		}
		for _, p := range described.Partitions {
			offsets[sourceName(group, p.Partition)] = p.Committed
		}
		for partition, end := range inputEnds {
			if source := sourceName(group, int32(partition)); offsets[source] != end {
				return nil, fmt.Errorf("%s is at offset %d of %d", source, offsets[source], end)
			}
		}
	}
	return offsets, nil
}

func (l *ledger) settledOutput(ctx context.Context) (partitions []check.Partition, err error) {
	topic, err := l.Client.DescribeTopic(ctx, l.output.Name)
	if err != nil {
		return nil, err
	}
	for _, p := range topic.Partitions {
		if p.Err != nil || len(p.ISR) != len(p.Replicas) || p.HighWatermark != p.EndOffset {
			return nil, fmt.Errorf("the replicas have not caught up: %+v", p)
		}
		if p.StableOffset != p.EndOffset {
			return nil, fmt.Errorf("%w: %+v", check.ErrStuck, p)
		}
		partitions = append(partitions, check.Partition{Name: partitionName(p.Partition), StableOffset: p.StableOffset, EndOffset: p.EndOffset})
	}
	return partitions, nil
}

func (l *ledger) readReplica(ctx context.Context, id int32, into []check.Partition) error {
	var entries [outputPartitions][]check.Marked
	err := l.EachStoredBatch(ctx, id, l.output.ID, func(partition int32, batch codec.Batch) error {
		entry := check.Marked{Offset: batch.BaseOffset(), ProducerID: batch.ProducerID(), Marker: check.AbortMarker}
		if marker, ok := batch.Marker(); ok {
			if marker.Commit {
				entry.Marker = check.CommitMarker
			}
			entries[partition] = append(entries[partition], entry)
			return nil
		}
		var reader codec.RecordReader
		if err := reader.Reset(batch, codec.MaxBatchBytes); err != nil {
			return err
		}
		for record := new(codec.Record); reader.Next(record); {
			entries[partition] = append(entries[partition], check.Marked{Offset: record.Offset, ProducerID: entry.ProducerID, Value: string(record.Value)})
		}
		return reader.Err()
	})
	for partition, found := range entries {
		into[partition].Replicas = append(into[partition].Replicas, check.MarkedLog{Replica: fmt.Sprint("broker ", id), Entries: found})
	}
	return err
}
