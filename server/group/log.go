package group

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/group/rules"
)

const (
	// batchBytes is passed only by a single write, which cannot be split.
	batchBytes     = 256 << 10
	loadFetchBytes = 1 << 20
	loadWaitMillis = 500
)

// offsetsLog is one partition of the offsets topic, as its leader of one epoch uses it.
type offsetsLog struct {
	broker      Broker
	id          codec.PartitionID
	leaderEpoch int32
}

// acknowledgement has room for the outcome of the one batch in flight.
type acknowledgement chan error

func (a acknowledgement) Acknowledge(_ int64, err error) { a <- err }

func (l offsetsLog) status() codec.PartitionStatus { return l.broker.PartitionStatus(l.id) }

// checkReplicas fails while the view shows too few live replicas in sync to commit.
func (l offsetsLog) checkReplicas() error {
	view := l.broker.View()
	topic := view.Topics[naming.OffsetsTopic]
	if topic == nil || topic.ID != l.id.Topic {
		return errMoved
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
		"the group is stored in %s/%d, which has %d of %d replicas in sync and min-isr is %d; bring a broker back, or run: echolog topic alter %[1]s --set min-isr=1",
		naming.OffsetsTopic, l.id.Index, inSync, len(state.Replicas), topic.Settings.MinISR)
}

// append sends the first writes as one batch, and says how many and how large they were.
func (l offsetsLog) append(writes []rules.Write, done acknowledgement) (count, sizeBytes int) {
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
	l.broker.Produce(codec.ProduceRequest{Partition: l.id, LeaderEpoch: l.leaderEpoch, Acks: codec.AcksAll, Batch: batch}, owner, done)
	return count, sizeBytes
}

func writeBytes(write rules.Write) int {
	total := 0
	for _, record := range write {
		total += codec.RecordBytes(record.Key, record.Value, nil)
	}
	return total
}

// load reads up to the log's end, and not only to its high watermark: a tail
// that a former leader or a failed write left behind is going to commit.
func (l offsetsLog) load(ctx context.Context, config rules.Config) (*rules.Shard, error) {
	status := l.status()
	if status.Err != nil {
		return nil, status.Err
	}
	state := rules.NewShard(config)
	next, waitMillis := status.StartOffset, int32(0)
	for ctx.Err() == nil {
		var err error
		if next, err = l.restoreFrom(ctx, state, next, waitMillis); err != nil {
			return nil, err
		}
		// Only after a fetch in this epoch is it sure that the end is this epoch's.
		if status = l.status(); status.Err != nil {
			return nil, status.Err
		}
		if next >= status.EndOffset {
			return state, nil
		}
		waitMillis = loadWaitMillis
	}
	return nil, ctx.Err()
}

// restoreFrom applies what one fetch brings, and returns the offset after it.
func (l offsetsLog) restoreFrom(ctx context.Context, state *rules.Shard, offset int64, waitMillis int32) (int64, error) {
	partitions, release := l.broker.Fetch(ctx, codec.FetchRequest{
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

func restoreBatch(state *rules.Shard, reader *codec.RecordReader, batch codec.Batch) error {
	if err := reader.Reset(batch, codec.MaxBatchBytes); err != nil {
		return err
	}
	var record codec.Record
	for reader.Next(&record) {
		if err := state.Restore(rules.Record{Key: record.Key, Value: record.Value}, time.UnixMilli(record.TimestampMillis)); err != nil {
			return fmt.Errorf("the record at offset %d: %w", record.Offset, err)
		}
	}
	return reader.Err()
}
