package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server"
)

var jobs = []job{
	{"compact keys", 1_000_000, onLog(64<<20, compactKeys)},
	{"compact segments", 500, onLog(1, compactSegments)},
	{"roll segments", 1000, onLog(1, func(l *log, size int, m *meter) error {
		return m.measure(func() error { return l.addSegments(size) })
	})},
	{"retain segments", 500, onLog(1, retainSegments)},
	{"open segments", 1000, onLog(1, func(l *log, size int, m *meter) error {
		return errors.Join(l.addSegments(size), l.measureRestarts(20, m))
	})},
	{"begin epochs", 1000, onLog(4<<10, beginEpochs)},
	{"displace producers", 100_000, onLog(1<<30, func(l *log, size int, m *meter) error {
		return m.measure(func() error { return l.addProducers(size) })
	})},
	// A hundred restarts of one log stand for one of a hundred partitions.
	{"restart after producers", 1000, onLog(1<<30, func(l *log, size int, m *meter) error {
		return errors.Join(l.addProducers(size), l.measureRestarts(100, m))
	})},
	{"create partitions", 1000, createPartitions},
}

// compactionBytes is what a broker with the default memory gives one compaction.
const compactionBytes = 8 << 20

// compactKeys writes each key once, and every tenth one again.
func compactKeys(l *log, keys int, m *meter) error {
	const batchRecords = 1000
	var key []byte
	value := make([]byte, 56)
	for first := 0; first < keys+keys/10; first += batchRecords {
		l.builder.Reset(nil)
		for i := first; i < first+batchRecords; i++ {
			number := i
			if i >= keys {
				number = (i - keys) * 10
			}
			key = fmt.Appendf(key[:0], "key-%08d", number)
			l.builder.Add(0, key, value, nil)
		}
		if err := l.write(codec.NoProducer); err != nil {
			return err
		}
	}
	return l.measureCompaction(m)
}

func compactSegments(l *log, segments int, m *meter) error {
	for i := range segments + 1 {
		if err := l.add(fmt.Append(nil, max(1, i)), codec.NoProducer); err != nil {
			return err
		}
	}
	return l.measureCompaction(m)
}

// retainSegments replaces every segment of a log that is at its retention limit.
func retainSegments(l *log, segments int, m *meter) error {
	if err := l.addSegments(segments); err != nil {
		return err
	}
	l.identity.Settings.RetentionBytes = l.Bytes()
	err := errors.Join(l.Configure(l.identity), m.measure(func() error {
		for range segments {
			if err := errors.Join(l.addSegments(1), l.Trim(l.RetentionStart(l.EndOffset()))); err != nil {
				return err
			}
		}
		return nil
	}))
	if err == nil && l.FirstOffset() != int64(segments) {
		return fmt.Errorf("retention removed %d segments of %d", l.FirstOffset(), segments)
	}
	return err
}

func beginEpochs(l *log, epochs int, m *meter) error {
	return m.measure(func() error {
		for range epochs {
			l.epoch, l.clock = l.epoch+1, l.clock.Add(time.Minute)
			if err := errors.Join(l.add(nil, codec.NoProducer), l.Sync(), l.Maintain()); err != nil {
				return err
			}
		}
		return nil
	})
}

// createPartitions measures a whole broker, until every partition has answered.
func createPartitions(dir string, partitions int, m *meter) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	broker, err := server.Start(ctx, server.Config{DataDir: dir, Listen: []string{"127.0.0.1:0"}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Stop(ctx)) }()
	admin, err := client.Dial(ctx, client.Config{Brokers: []string{broker.Addr()}, Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer admin.Close()
	return m.measure(func() error {
		if _, err := admin.CreateTopic(ctx, client.TopicSpec{Name: "wide", Partitions: int32(partitions)}); err != nil {
			return err
		}
		_, err := admin.TopicOffsets(ctx, "wide", client.End())
		return err
	})
}
