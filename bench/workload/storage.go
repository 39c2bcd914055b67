package workload

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

// restTime lets a broker finish the maintenance that it does each second. A restart
// then shows the cost of what is stored, and not of the last second's writes.
const restTime = 1500 * time.Millisecond

func storedShape(amount string) string {
	return fmt.Sprintf("With %s stored: from a start after kill -9 until the log's end is served, then an eighth more under the load of raw-1KiB", amount)
}

func withStored(multiple int64) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		load := bulkLoad
		load.maxBytes = t.settings.MaxBytes / 8 // More would outweigh what is stored.
		log, err := load.open(ctx, t, "stored")
		if err != nil {
			return err
		}
		if err := log.fill(codec.AcksAll, trialPatience, multiple*load.maxBytes); err != nil {
			return err
		}
		if err := t.timeRestart(ctx, "restart", restTime, func() error { return log.awaitCommitted(ctx) }); err != nil {
			return err
		}
		t.record("restart", report.Stored, float64(log.sent.Bytes)/1e6)
		if err := log.connect(ctx, t); err != nil {
			return err
		}
		if err := log.timeProduce(ctx, t); err != nil {
			return err
		}
		return log.verify(ctx)
	}
}

// timeRestart lets the one broker rest, kills it, and times it from its start until served returns.
func (t *trial) timeRestart(ctx context.Context, phase string, rest time.Duration, served func() error) error {
	if err := harness.Sleep(ctx, rest); err != nil {
		return err
	}
	broker := t.server.Brokers[0]
	broker.Kill()
	began := time.Now()
	if err := broker.Launch(); err != nil {
		return err
	}
	if err := served(); err != nil {
		return err
	}
	t.recordElapsed(phase, time.Since(began))
	return broker.AwaitReady(ctx)
}

const (
	retentionShape = "40 MiB/s of raw frames for 6 s, into a topic that keeps 32 MiB in segments of 4 MiB"

	retentionStep         = 50 * time.Millisecond
	retentionStepBytes    = 2 * mebibyte
	retentionStepsInThird = 40
)

func diskUnderRetention(ctx context.Context, t *trial) error {
	log := &rawLog{load: bulkLoad}
	settings := map[string]string{"retention-bytes": strconv.Itoa(32 * mebibyte), "segment-bytes": strconv.Itoa(4 * mebibyte)}
	var err error
	if log.topic, err = bulkLoad.createTopic(ctx, t, client.TopicSpec{Name: "retained", Settings: settings}); err != nil {
		return err
	}
	if err := log.connect(ctx, t); err != nil {
		return err
	}
	steps := time.NewTicker(retentionStep)
	defer steps.Stop()
	for _, phase := range []string{"first third", "middle third", "last third"} {
		var peakBytes int64
		for range retentionStepsInThird {
			if !t.settings.Quick {
				<-steps.C
			}
			if err := log.fill(codec.AcksAll, trialPatience, retentionStepBytes); err != nil {
				return err
			}
			diskBytes, err := t.server.DiskBytes()
			if err != nil {
				return err
			}
			peakBytes = max(peakBytes, diskBytes)
		}
		t.record(phase, report.PeakDisk, float64(peakBytes)/1e6)
		t.record(phase, report.Stored, float64(log.sent.Bytes)/1e6)
	}
	return log.awaitCommitted(ctx)
}
