package drill

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/check"
)

// readReplica returns, by partition, what a broker's files hold of the topic, which must be idle.
func (r *run) readReplica(ctx context.Context, id int32) ([]check.Log, error) {
	logs := make([]check.Log, len(r.histories))
	for partition := range logs {
		logs[partition].Replica = fmt.Sprint("broker ", id)
	}
	err := r.eachStoredBatch(ctx, id, r.topicID, func(partition int32, batch codec.Batch) error { return appendRecords(&logs[partition], batch) })
	return logs, err
}

// eachStoredBatch reads a copy, since a container's volume need not be on this machine.
func (r *run) eachStoredBatch(ctx context.Context, id int32, topicID string, visit func(partition int32, batch codec.Batch) error) error {
	dir, err := os.MkdirTemp("", "echolog-replica-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Even an idle log replaces a side file now and then, which can fail a copy.
	err = await(ctx, fmt.Sprint("a copy of the files of broker ", id), func(context.Context) error {
		return r.copyTopic(ctx, id, topicID, dir)
	})
	if err != nil {
		return err
	}

	everyLog := func(storage.Identity) bool { return true }
	reports, err := storage.Dump(vfs.OS, dir, everyLog, func(stored storage.StoredBatch) error {
		return visit(stored.Identity.Partition.Index, stored.Batch)
	})
	if err != nil {
		return fmt.Errorf("read the files of broker %d: %w", id, err)
	}
	for _, report := range reports {
		if len(report.Damage) > 0 {
			return fmt.Errorf("the files of broker %d are damaged: %w", id, report.Damage[0])
		}
	}
	return nil
}

// copyTopic makes dir a data directory with only one topic, whatever else the broker stores.
func (r *run) copyTopic(ctx context.Context, id int32, topicID, dir string) error {
	const label, topics = "echolog.json", "topics"
	if err := os.RemoveAll(filepath.Join(dir, topics)); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, topics), 0o750); err != nil {
		return err
	}
	for _, name := range []string{label, filepath.Join(topics, topicID)} {
		if err := r.cluster.CopyData(ctx, id, name, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func appendRecords(log *check.Log, batch codec.Batch) error {
	var reader codec.RecordReader
	if err := reader.Reset(batch, codec.MaxBatchBytes); err != nil {
		return err
	}
	for record := new(codec.Record); reader.Next(record); {
		log.Records = append(log.Records, check.Record{Offset: record.Offset, Value: string(record.Value), LeaderEpoch: batch.LeaderEpoch()})
	}
	return reader.Err()
}
