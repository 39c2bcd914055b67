package shard

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// batchBytes is passed only by a single write, which cannot be split.
	batchBytes     = 256 << 10
	loadFetchBytes = 1 << 20
	loadWaitMillis = 500
)

// Record is one record of a shard's log. A nil Value is a tombstone.
type Record struct{ Key, Value []byte }

// partitionLog is one partition of the topic, as its leader of one epoch uses it.
type partitionLog struct {
	*Config
	id          codec.PartitionID
	leaderEpoch int32
}

// acknowledgement has room for the outcome of the one batch in flight.
type acknowledgement chan error

func (a acknowledgement) Acknowledge(_ int64, err error) { a <- err }

func (l partitionLog) status() codec.PartitionStatus { return l.Broker.PartitionStatus(l.id) }

// checkReplicas fails while the view shows too few live replicas in sync to commit.
func (l partitionLog) checkReplicas() error {
	view := l.Broker.View()
	topic := view.Topics[l.Topic.Name]
	if topic == nil || topic.ID != l.id.Topic {
		return l.errMoved()
	}
	state, inSync := &topic.Partitions[l.id.Index], int32(0)
	for _, member := range state.ISR {
		if view.Brokers[member.ID].Member == member {
			inSync++
		}
	}
	if inSync >= topic.Settings.MinISR {
		return nil
	}
	return errcode.Errorf(errcode.CoordinatorNotAvailable,
		"the %s is stored in %s/%d, which has %d of %d replicas in sync and min-isr is %d; bring a broker back, or run: echolog topic alter %[2]s --set min-isr=1",
		l.Subject, l.Topic.Name, l.id.Index, inSync, len(state.Replicas), topic.Settings.MinISR)
}

// append sends the first writes as one batch, and says how many and how large they were.
func (l partitionLog) append(writes [][]Record, done acknowledgement) (count, sizeBytes int) {
	for _, write := range writes {
		size := writeBytes(write)
		if count > 0 && sizeBytes+size > batchBytes {
			break
		}
		count, sizeBytes = count+1, sizeBytes+size
	}
	owner := buffer.Get(codec.BatchHeaderBytes + sizeBytes)
	defer owner.Release()
	var builder codec.BatchBuilder
	builder.Reset(owner.B[:0])
	nowMillis := time.Now().UnixMilli()
	for _, write := range writes[:count] {
		for _, record := range write {
			builder.Add(nowMillis, record.Key, record.Value, nil)
		}
	}
	batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
	l.Broker.Produce(codec.ProduceRequest{Partition: l.id, LeaderEpoch: l.leaderEpoch, Acks: codec.AcksAll, Batch: batch}, owner, done)
	return count, sizeBytes
}

func writeBytes(write []Record) int {
	total := 0
	for _, record := range write {
		total += codec.RecordBytes(record.Key, record.Value, nil)
	}
	return total
}

// load reads up to the log's end, and not only to its high watermark: a tail
// that a former leader or a failed write left behind is going to commit.
func (l partitionLog) load(ctx context.Context, state Machine) error {
	status := l.status()
	if status.Err != nil {
		return status.Err
	}
	next, waitMillis := status.StartOffset, int32(0)
	for ctx.Err() == nil {
		var err error
		if next, err = l.restoreFrom(ctx, state, next, waitMillis); err != nil {
			return err
		}
		// Only after a fetch in this epoch is it sure that the end is this epoch's.
		if status = l.status(); status.Err != nil {
			return status.Err
		}
		if next >= status.EndOffset {
			return nil
		}
		waitMillis = loadWaitMillis
	}
	return ctx.Err()
}

// restoreFrom applies what one fetch brings, and returns the offset after it.
func (l partitionLog) restoreFrom(ctx context.Context, state Machine, offset int64, waitMillis int32) (int64, error) {
	partitions, release := l.Broker.Fetch(ctx, codec.FetchRequest{
		MaxWaitMillis: waitMillis, MinBytes: 1, MaxBytes: loadFetchBytes,
		Partitions: []codec.FetchPartition{{Partition: l.id, LeaderEpoch: l.leaderEpoch, Offset: offset, MaxBytes: loadFetchBytes}},
	})
	defer release()
	if err := partitions[0].Err; err != nil {
		return offset, err
	}
	var reader codec.RecordReader
	for _, rest := range partitions[0].Batches {
		for len(rest) > 0 {
			batch, after, err := codec.NextBatch(rest)
			if err == nil {
				err = restoreBatch(state, &reader, batch)
			}
			if err != nil {
				return offset, err
			}
			rest, offset = after, batch.NextOffset()
		}
	}
	return offset, nil
}

func restoreBatch(state Machine, reader *codec.RecordReader, batch codec.Batch) error {
	if err := reader.Reset(batch, codec.MaxBatchBytes); err != nil {
		return err
	}
	var record codec.Record
	for reader.Next(&record) {
		if err := state.Restore(Record{Key: record.Key, Value: record.Value}, time.UnixMilli(record.TimestampMillis)); err != nil {
			return fmt.Errorf("the record at offset %d: %w", record.Offset, err)
		}
	}
	return reader.Err()
}
