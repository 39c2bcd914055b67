package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

const (
	readerDelay = 5 * time.Second

	// The producer waits when it is this far ahead, so a slow reader stays where it is meant to be.
	tailLeadBytes = 2 * keyedInFlightBytes
	lateLeadBytes = 7 << 30

	coldBytes = 4 << 30
)

// lateRetention keeps all that a late reader has yet to read, with the records' framing.
var lateRetention = system.Retention{Bytes: 8 << 30, SegmentBytes: largestSegmentBytes}

func tailReader(systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) error {
		log, receiver, err := openFollowed(ctx, t, 1)
		if err != nil {
			return err
		}
		if err := log.warmReading(ctx, t, receiver); err != nil {
			return err
		}
		_, err = t.timed(ctx, "consume", func(meter *perf.Meter) error {
			return log.produceAndRead(ctx, receiver, t.duration, tailLeadBytes, meter)
		})
		return errors.Join(err, log.verify(ctx))
	}
	return &workload{name: "reader-tail", shape: "A consumer at the tail of keyed-1. The CPU is that of writing and reading", systems: systems, sustained: true, run: run}
}

func lateReader(systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) error {
		log, err := openRetaining(ctx, t, 1, lateRetention)
		if err != nil {
			return err
		}
		if err := log.timeLateReader(ctx, t); err != nil {
			return err
		}
		if err := log.timeColdReader(ctx, t); err != nil {
			return err
		}
		return log.verify(ctx)
	}
	shape := fmt.Sprintf("A consumer that stays %v behind keyed-1. Then the last %s are evicted from the page cache and read, with no producer", readerDelay, size(coldBytes))
	return &workload{name: "reader-behind", shape: shape, systems: systems, sustained: true, run: run}
}

func (l *keyedLog) warmReading(ctx context.Context, t *trial, receiver perf.Receiver) error {
	return t.warm(ctx, func(duration time.Duration) error {
		return l.produceAndRead(ctx, receiver, duration, tailLeadBytes, perf.NewMeter())
	})
}

func (l *keyedLog) timeLateReader(ctx context.Context, t *trial) error {
	delay := readerDelay
	if t.settings.Quick {
		delay = t.duration
	}
	receiver, err := l.topic.NewReceiver(l.sent.Records, delay)
	if err != nil {
		return err
	}
	if err := t.prepare("consume"); err != nil {
		return err
	}
	// The clock starts with the reader, when the producer has run for the delay.
	lead := newLead(l.sender, lateLeadBytes)
	return lead.run(ctx, l, t.duration, func(ctx context.Context) (perf.Tally, error) {
		if err := harness.Sleep(ctx, delay); err != nil {
			return perf.Tally{}, err
		}
		result, err := t.measure(ctx, "consume", func(meter *perf.Meter) error { return lead.read(ctx, receiver, meter) })
		return result.Tally, err
	})
}

func (l *keyedLog) timeColdReader(ctx context.Context, t *trial) error {
	// Only clean pages can be evicted.
	if err := errors.Join(system.FlushDisk(t.server.Dir), t.server.Evict()); err != nil {
		return err
	}
	records := min(l.sent.Records, coldBytes/kibibyte)
	_, err := t.timed(ctx, "cold consume", func(meter *perf.Meter) error {
		receiver, err := l.topic.NewReceiver(l.sent.Records-records, 0)
		if err != nil {
			return err
		}
		return perf.Consume(ctx, receiver, records, meter)
	})
	return err
}

// produceAndRead produces at full speed, and meters what the receiver reads of that.
func (l *keyedLog) produceAndRead(ctx context.Context, receiver perf.Receiver, duration time.Duration, leadBytes int64, meter *perf.Meter) error {
	lead := newLead(l.sender, leadBytes)
	return lead.run(ctx, l, duration, func(ctx context.Context) (perf.Tally, error) {
		err := lead.read(ctx, receiver, meter)
		return meter.Result().Tally, err
	})
}
