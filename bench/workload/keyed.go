package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	// keyedInFlightBytes is the default buffer of Kafka's Java producer.
	keyedInFlightBytes = 32 * mebibyte
	// keyedSendBytes are handed to the client at a time. It makes its own batches.
	keyedSendBytes = 64 * kibibyte

	// storedBytes bounds a sustained topic, over all partitions and replicas. It must fit on tmpfs.
	storedBytes         = 12 << 30
	largestSegmentBytes = 256 * mebibyte

	// firstRecords is enough for each partition that random keys miss none.
	firstRecords = 20
)

func keyedShape(partitions int) string {
	return fmt.Sprintf("franz-go, 1 KiB records with random keys. Partitions: %d. Linger: %v. In flight: %s", partitions, system.Linger, size(keyedInFlightBytes))
}

// retentionFor shares storedBytes out. A log holds up to one segment more than it retains, and
// the segment gets most of the share: small segments would measure the rolling of them.
func retentionFor(partitions, replicas int) system.Retention {
	share := storedBytes / int64(partitions*replicas)
	return system.Retention{Bytes: share / 4, SegmentBytes: min(share*3/4, largestSegmentBytes)}
}

// keyedLog is a topic, its producer, and what that has written.
type keyedLog struct {
	topic  *system.KeyedTopic
	sender perf.Sender
	sent   perf.Tally
}

// openKeyed returns a topic in which every partition has been written.
func openKeyed(ctx context.Context, t *trial, partitions int) (*keyedLog, error) {
	return openRetaining(ctx, t, partitions, retentionFor(partitions, t.server.Replicas))
}

func openRetaining(ctx context.Context, t *trial, partitions int, retention system.Retention) (log *keyedLog, err error) {
	if t.settings.Quick {
		partitions = min(partitions, 2+partitions/50)
	}
	log = new(keyedLog)
	if log.topic, err = t.server.CreateKeyed(ctx, partitions, retention); err != nil {
		return nil, err
	}
	if log.sender, err = log.topic.NewSender(); err != nil {
		return nil, err
	}
	first := keyedLoad(0)
	first.MaxRecords = int64(firstRecords * partitions)
	if err := log.produce(ctx, first, perf.NewMeter()); err != nil {
		return nil, err
	}
	return log, t.server.Settle(ctx)
}

func keyedLoad(duration time.Duration) perf.Load {
	return perf.Load{Pool: perf.RandomPool(kibibyte), BatchBytes: keyedSendBytes, InFlightBytes: keyedInFlightBytes, Duration: duration}
}

func (t *trial) keyedLoad(duration time.Duration) perf.Load {
	load := keyedLoad(duration)
	if t.settings.Quick && t.server.Encrypts() {
		load.MaxBytes = quickTLSBytes
	}
	return load
}

// produce takes a meter that has counted nothing yet.
func (l *keyedLog) produce(ctx context.Context, load perf.Load, meter *perf.Meter) error {
	err := perf.Produce(ctx, []perf.Sender{l.sender}, load, meter)
	l.sent.Add(meter.Result().Tally)
	return err
}

// verify checks what can be checked once retention has deleted records.
func (l *keyedLog) verify(ctx context.Context) error {
	stored, err := l.topic.Stored(ctx)
	if err == nil && stored != l.sent.Records {
		err = fmt.Errorf("%d records were acknowledged, and the end offsets add up to %d", l.sent.Records, stored)
	}
	return err
}

func keyedProduce(partitions int, systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) error {
		log, err := openKeyed(ctx, t, partitions)
		if err != nil {
			return err
		}
		if err := t.warm(ctx, func(duration time.Duration) error { return log.produce(ctx, t.keyedLoad(duration), perf.NewMeter()) }); err != nil {
			return err
		}
		load := t.keyedLoad(t.duration)
		if _, err := t.timed(ctx, "produce", func(meter *perf.Meter) error { return log.produce(ctx, load, meter) }); err != nil {
			return err
		}
		return log.verify(ctx)
	}
	return &workload{name: fmt.Sprintf("keyed-%d", partitions), shape: "At full speed: " + keyedShape(partitions), systems: systems, sustained: true, run: run}
}
