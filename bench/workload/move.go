package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/perf"
)

const (
	movedPartitions = 9
	// timedMoves is how often a trial moves its topic, for each of its two figures.
	timedMoves = 3
	// backlogBytesPerSecond sizes a topic of three replicas, so that a fourth broker takes about a short phase to get its share.
	backlogBytesPerSecond = 30 * mebibyte

	unpacedMoveShape = "A topic of 9 partitions with one replica. Each moves to the next of three brokers, with no limit on the rate, until the server lists no move"
	pacedMoveShape   = "At 10,000 records/s, from when a record was due until its ack, before and while a fourth broker gets its share at the default pace: "
)

var (
	// moveCeiling does what the target of a move must: it takes batches from sockets, checks them, and writes and syncs them.
	moveCeiling = rawLoad{recordBytes: kibibyte, batchBytes: 256 * kibibyte, partitions: movedPartitions, connections: 3, batchesInFlight: 32}
	keepAll     = system.Retention{Bytes: -1, SegmentBytes: largestSegmentBytes}
)

func unpacedMove(systems ...system.System) *workload {
	return &workload{name: "move-unpaced", shape: unpacedMoveShape, systems: systems, sustained: true, short: true, run: timeUnpacedMoves}
}

func timeUnpacedMoves(ctx context.Context, t *trial) error {
	single := t.server.System
	single.Replicas = 1
	defer t.server.Lend(single)()
	log, err := openFilled(ctx, t, movedPartitions, t.settings.MaxBytes)
	if err != nil {
		return err
	}
	unpace, err := t.server.Unpacer(ctx)
	if err != nil {
		return err
	}
	rotate := func() error { return log.topic.Rotate(ctx, unpace) }
	settle := func() error {
		return errors.Join(log.topic.AwaitRotated(ctx), t.server.Settle(ctx), system.FlushDisk(t.server.Dir))
	}
	if err := t.warm(ctx, func(time.Duration) error { return errors.Join(rotate(), settle()) }); err != nil {
		return err
	}
	prepare := map[string]func() error{"move": t.server.Cache, "cold move": t.server.Evict}
	for _, phase := range []string{"move", "cold move"} {
		var took time.Duration
		for range timedMoves {
			if err := prepare[phase](); err != nil {
				return err
			}
			err := t.profiled(ctx, phase, func() error {
				defer func(began time.Time) { took += time.Since(began) }(time.Now())
				return rotate()
			})
			if err := errors.Join(err, settle()); err != nil {
				return err
			}
		}
		t.record(phase, report.Throughput, timedMoves*float64(log.sent.Bytes)/1e6/took.Seconds())
	}
	// The moved logs must have every record, and not only the same end offsets.
	_, err = log.catchUp(ctx)
	return errors.Join(err, log.verify(ctx))
}

// openFilled returns a topic that keeps all, with so many bytes in it.
func openFilled(ctx context.Context, t *trial, partitions int, sizeBytes int64) (*keyedLog, error) {
	log, err := openRetaining(ctx, t, partitions, keepAll)
	if err != nil {
		return nil, err
	}
	backlog := keyedLoad(0)
	backlog.MaxBytes = sizeBytes
	return log, log.produce(ctx, backlog, perf.NewMeter())
}

// pacedMove has a server of its own, since it adds a broker.
func pacedMove(systems ...system.System) *workload {
	return &workload{name: "move-paced", shape: pacedMoveShape + keyedShape(latencyPartitions), systems: systems, short: true, run: timeDuringRebalance}
}

func timeDuringRebalance(ctx context.Context, t *trial) error {
	log, err := openFilled(ctx, t, latencyPartitions, min(t.settings.MaxBytes, int64(t.duration.Seconds()*backlogBytesPerSecond)))
	if err != nil {
		return err
	}
	admin, err := t.server.Dial(ctx)
	if err := errors.Join(err, t.server.AddBroker(ctx), system.TouchMemory(t.settings.MaxBytes)); err != nil {
		return err
	}
	load := keyedLoad(t.duration)
	load.RecordsPerSecond = pacedRecordsPerSecond
	warmup := load
	warmup.Duration /= 3
	if err := log.produce(ctx, warmup, perf.NewMeter()); err != nil {
		return err
	}
	if _, err := t.timed(ctx, "usual", func(meter *perf.Meter) error { return log.produce(ctx, load, meter) }); err != nil {
		return err
	}

	rebalanced := make(chan struct{})
	load.Duration, load.Stop = math.MaxInt64>>8, rebalanced
	result, err := t.timed(ctx, "rebalance", func(meter *perf.Meter) error {
		var both errgroup.Group
		both.Go(func() error { return log.produce(ctx, load, meter) })
		both.Go(func() error {
			defer close(rebalanced)
			return rebalanceAndWait(ctx, admin)
		})
		return both.Wait()
	})
	if err != nil {
		return err
	}
	t.record("rebalance", report.P999, result.Latency.P999)
	t.record("rebalance", report.Elapsed, result.Seconds*1e3)
	return log.verify(ctx)
}

// rebalanceAndWait returns once the leaders have moved too.
func rebalanceAndWait(ctx context.Context, admin *client.Client) error {
	plan, err := admin.Rebalance(ctx, client.MoveOptions{})
	if err == nil && len(plan.Moves) == 0 {
		err = fmt.Errorf("the rebalance moves nothing: %q", plan.Notes)
	}
	if err != nil {
		return err
	}
	return admin.AwaitMoves(ctx, plan.Moves, nil)
}
