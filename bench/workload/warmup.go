package workload

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	// warmShare is the part of a warm server's CPU time that may still go to compiling.
	warmShare = 0.1
	// The nodes share the cores, so each adds to the longest time that a warm-up may take.
	serverWarmupPerNode = 30 * time.Second
	trialWarmupPerNode  = 8 * time.Second
	// Among a busy broker's many threads, a compiler would get too little of a core to finish.
	warmupCompilerNiceness = -10

	// A JVM compiles what is called often, so a pass has many small requests, and then large ones.
	passRecordsPerSecond = 5000
	passPacedTime        = 2 * time.Second
	passBulkTime         = time.Second
)

// warmupRetention is small, so that segments roll and expire during a warm-up too.
var warmupRetention = system.Retention{Bytes: 4 * mebibyte, SegmentBytes: mebibyte}

// warmServer has a new server produce, replicate and fetch until its JVMs have compiled those paths.
// A JVM throws compiled code away when it first meets a rare event, such as a new
// client or a deleted topic. So a first topic comes and goes before much is compiled.
func (t *trial) warmServer(ctx context.Context) error {
	for _, longestPerNode := range []time.Duration{0, serverWarmupPerNode} {
		if err := t.warmOnNewTopic(ctx, longestPerNode); err != nil {
			return err
		}
		if err := t.server.Clear(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) warmOnNewTopic(ctx context.Context, longestPerNode time.Duration) error {
	defer t.server.Lend(t.server.System)()
	log, err := openRetaining(ctx, t, latencyPartitions, warmupRetention)
	if err != nil {
		return err
	}
	receiver, err := log.catchUp(ctx)
	if err != nil {
		return err
	}
	small := keyedLoad(passPacedTime)
	small.RecordsPerSecond = passRecordsPerSecond
	return t.repeatUntilWarm(ctx, longestPerNode, func() error {
		if err := log.follow(ctx, receiver, small, perf.NewMeter()); err != nil {
			return err
		}
		return log.produceAndRead(ctx, receiver, passBulkTime, tailLeadBytes, perf.NewMeter())
	})
}

// warm runs a trial's own load, untimed: once, and on a JVM until that has compiled what is new in it.
func (t *trial) warm(ctx context.Context, pass func(time.Duration) error) error {
	return t.repeatUntilWarm(ctx, trialWarmupPerNode, func() error { return pass(min(t.duration/3, passPacedTime)) })
}

func (t *trial) repeatUntilWarm(ctx context.Context, longestPerNode time.Duration, pass func() error) (err error) {
	if !t.server.HasJVM() || t.settings.Quick {
		return pass()
	}
	if err := t.server.SetCompilerNiceness(warmupCompilerNiceness); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.server.SetCompilerNiceness(0)) }()
	end := time.Now().Add(time.Duration(t.server.Replicas) * longestPerNode)
	for {
		before, err := t.readUsage(ctx)
		if err != nil {
			return err
		}
		if err := pass(); err != nil {
			return err
		}
		after, err := t.readUsage(ctx)
		if err != nil || after.compilingShareSince(before) <= warmShare || time.Now().After(end) {
			return err
		}
	}
}
