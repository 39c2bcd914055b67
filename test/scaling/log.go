package main

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
)

// segmentTime never passes unless a job moves the clock by that much.
const segmentTime = 10_000 * time.Hour

// log is one partition's log, with a clock that the job moves.
type log struct {
	*storage.Log
	dir      *storage.Dir
	identity storage.Identity
	clock    time.Time
	epoch    int32
	builder  codec.BatchBuilder
}

// onLog gives a job an empty log. With a segmentBytes of 1, each batch gets a segment.
func onLog(segmentBytes int64, run func(l *log, size int, m *meter) error) func(string, int, *meter) error {
	return func(path string, size int, m *meter) error {
		dir, err := storage.OpenDir(vfs.OS, path, 1)
		if err != nil {
			return err
		}
		defer dir.Close()
		l := &log{dir: dir, clock: time.Now(), identity: storage.Identity{
			Partition: codec.PartitionID{Topic: codec.NewTopicID()}, Topic: "scaling", Partitions: 1, Replicas: []int32{1},
			Settings: settings.Values{RetentionTime: settings.Unlimited, RetentionBytes: settings.Unlimited, SegmentBytes: segmentBytes, SegmentTime: segmentTime},
		}}
		if err := errors.Join(dir.RaiseFeatureLevel(feature.Highest), l.open()); err != nil {
			return err
		}
		return errors.Join(run(l, size, m), l.Close())
	}
}

func (l *log) open() error {
	opened, err := l.dir.OpenLog(l.identity, func() time.Time { return l.clock })
	if err == nil {
		l.Log = opened
	}
	return err
}

// write stores what the builder holds, as its producer's first batch.
func (l *log) write(producerID int64) error {
	_, _, err := l.Stage(l.builder.Finish(codec.CompressionNone, producerID, 0, 0), l.epoch)
	return errors.Join(err, l.Write())
}

func (l *log) add(key []byte, producerID int64) error {
	l.builder.Reset(nil)
	l.builder.Add(0, key, []byte("value"), nil)
	return l.write(producerID)
}

func (l *log) addSegments(count int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = l.add(nil, codec.NoProducer)
	}
	return err
}

func (l *log) addProducers(count int) (err error) {
	for id := 0; id < count && err == nil; id++ {
		err = l.add(nil, int64(id))
	}
	return err
}

func (l *log) measureRestarts(count int, m *meter) error {
	return m.measure(func() (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = errors.Join(l.Close(), l.open())
		}
		return err
	})
}

// measureCompaction closes the active segment, and compacts all.
func (l *log) measureCompaction(m *meter) error {
	l.identity.Settings.Compact, l.clock = true, l.clock.Add(segmentTime)
	if err := errors.Join(l.Sync(), l.Configure(l.identity), l.Maintain()); err != nil {
		return err
	}
	beforeBytes := l.Bytes()
	err := m.measure(func() error { return l.Compact(context.Background(), l.EndOffset(), 0, compactionBytes) })
	if err == nil && l.Bytes() >= beforeBytes {
		return errors.New("compaction removed nothing")
	}
	return err
}
