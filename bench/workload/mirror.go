package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	mirrorShape = "From one Kafka node into one EchoLog broker, 8 partitions. The copier is paused while the source gains a backlog, " +
		"and timed until the target has committed it. Random values of 1 KiB, and JSON of about 200 B in LZ4 batches. Three passes each"

	mirrorPartitions, mirrorPasses = 8, 3
	// mirrorWarmup is the most that each load gets.
	mirrorWarmup = 20 * time.Second
	mirrorPoll   = 10 * time.Millisecond
)

// mirroring is left out of a quick run, to which two more JVMs would add half a minute.
func mirroring(results *report.Results) *workload {
	return &workload{
		name: "mirror", shape: mirrorShape, systems: []system.System{system.MirrorMaker, system.EchoLogMirror}, run: timeMirror,
		sustained: true, once: true, warmsItself: true, admits: func(system.System) bool { return !results.Settings.Quick },
	}
}

// backlog is a load for the source, and the copy that must gain it.
type backlog struct {
	copier *system.Copier
	source *keyedLog
	copied *system.KeyedTopic
	load   perf.Load
}

func timeMirror(ctx context.Context, t *trial) error {
	// Retention bounds both disks, and leaves a whole backlog.
	share := max(t.settings.MaxBytes/mirrorPartitions, 4*mebibyte)
	source, err := openRetaining(ctx, t, mirrorPartitions, system.Retention{Bytes: share, SegmentBytes: share})
	if err != nil {
		return err
	}
	b := backlog{source: source, load: keyedLoad(0)}
	if b.copier, err = t.server.StartCopier(ctx); err != nil {
		return err
	}
	t.clientPID = b.copier.PID()
	if b.copied, err = b.copier.CopyOf(source.topic); err != nil {
		return err
	}
	if err := b.awaitCopied(ctx); err != nil {
		return err
	}
	b.load.MaxRecords = t.settings.MaxBytes / 2 / kibibyte
	if err := b.measure(ctx, t, "1 KiB"); err != nil {
		return err
	}
	b.load.Pool, b.load.MaxRecords = jsonPool(), 2*b.load.MaxRecords
	if source.sender, err = source.topic.NewLZ4Sender(); err != nil {
		return err
	}
	if err := b.measure(ctx, t, "200 B in LZ4"); err != nil {
		return err
	}
	// The next trial's copier must find the same target.
	admin, err := b.copier.Target.Dial(ctx)
	if err != nil {
		return err
	}
	b.copier.Kill()
	return admin.DeleteTopic(ctx, source.topic.Name)
}

func (b *backlog) measure(ctx context.Context, t *trial, phase string) error {
	err := t.repeatUntilWarm(ctx, mirrorWarmup, func() error {
		_, err := b.fill(ctx)
		return errors.Join(err, b.copier.Resume(), b.awaitCopied(ctx))
	})
	for pass := 0; pass < mirrorPasses && err == nil; pass++ {
		var added perf.Tally
		if added, err = b.fill(ctx); err != nil {
			return err
		}
		// A pass is as short as a brief phase, and gets its memory ready as that does.
		if err := errors.Join(t.prepare(phase), t.server.Settle(ctx), system.TouchMemory(t.settings.MaxBytes)); err != nil {
			return err
		}
		_, err = t.measure(ctx, phase, func(meter *perf.Meter) error {
			defer meter.Count(added)
			return errors.Join(b.copier.Resume(), b.awaitCopied(ctx))
		})
	}
	return err
}

// fill leaves the copier paused.
func (b *backlog) fill(ctx context.Context) (perf.Tally, error) {
	meter := perf.NewMeter()
	err := errors.Join(b.copier.Pause(), b.source.produce(ctx, b.load, meter))
	return meter.Result().Tally, err
}

// awaitCopied fails if the target has a record twice.
func (b *backlog) awaitCopied(ctx context.Context) error {
	var stored int64
	err := system.Await(ctx, mirrorPoll, func() (err error) {
		if stored, err = b.copied.Stored(ctx); !b.copier.Running() || err == nil && stored >= b.source.sent.Records {
			return nil
		}
		return errors.Join(err, fmt.Errorf("%d of %d records are copied", stored, b.source.sent.Records))
	})
	if err == nil && stored != b.source.sent.Records {
		err = fmt.Errorf("the source has %d records, and the target %d", b.source.sent.Records, stored)
	}
	return err
}

func jsonPool() *perf.Pool {
	random, values := rand.New(rand.NewPCG(1, 1)), make([][]byte, 1<<15)
	for i := range values {
		values[i] = fmt.Appendf(nil, `{"order":"%016x","customer":%d,"status":%q,"currency":"EUR","total":%.2f,"items":[{"sku":"A-%05d","quantity":%d}],"warehouse":"north-%d","placed_at":%d}`,
			random.Uint64(), random.IntN(1e7), []string{"placed", "packed", "shipped"}[i%3], 500*random.Float64(), random.IntN(1e5), 1+random.IntN(9), random.IntN(20), 1_700_000_000_000+random.Int64N(1e9))
	}
	return perf.NewPool(values)
}
