package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

// warmupShare is the part of a phase's time and bytes that runs before it, untimed.
const warmupShare = 8

// trial is one workload on one running system.
type trial struct {
	server   *system.Server
	settings report.Settings
	workload string
	// duration is the time for which a phase writes.
	duration      time.Duration
	sustained     bool
	profilePrefix string
	samples       []report.Sample
	// clientPID is the load generator, if that is not this process.
	clientPID int
	// syncs is set during a sustained phase, if the kernel can count them.
	syncs *system.SyncCounter
}

func (t *trial) record(phase string, metric report.Metric, value float64) {
	key := report.Key{Workload: t.workload, System: t.server.Name, Phase: phase}
	t.samples = append(t.samples, report.Sample{Key: key, Metric: metric, Value: value})
}

func (t *trial) recordElapsed(phase string, elapsed time.Duration) {
	t.record(phase, report.Elapsed, elapsed.Seconds()*1e3)
}

func (t *trial) recordLatency(phase string, latency *perf.Latencies) {
	t.record(phase, report.P50, latency.P50)
	t.record(phase, report.P99, latency.P99)
}

// summary returns the first figure of each phase, and for a sustained trial all that tuning needs.
func (t *trial) summary() string {
	tuning := []report.Metric{report.TransactionRate, report.P50, report.P99, report.ServerCPU, report.ClientCPU, report.PeakResident, report.Syncs, report.Flushes, report.Compiling}
	var text strings.Builder
	for i, sample := range t.samples {
		switch {
		case i == 0 || sample.Phase != t.samples[i-1].Phase:
			fmt.Fprintf(&text, "; %s %.4g %s", sample.Phase, sample.Value, sample.Metric)
		case t.sustained && slices.Contains(tuning, sample.Metric):
			fmt.Fprintf(&text, ", %.4g %s", sample.Value, sample.Metric)
		}
	}
	return strings.TrimPrefix(text.String(), "; ")
}

// timed runs one phase on a flushed disk, and records its rates and its costs.
func (t *trial) timed(ctx context.Context, phase string, work func(*perf.Meter) error) (perf.Result, error) {
	if err := t.prepare(phase); err != nil {
		return perf.Result{}, err
	}
	return t.measure(ctx, phase, work)
}

func (t *trial) prepare(phase string) error {
	if err := system.FlushDisk(t.server.Dir); err != nil {
		return err
	}
	switch {
	case t.sustained:
		return t.server.ResetPeaks()
	case phase == "produce" || phase == endToEnd:
		return system.TouchMemory(t.settings.MaxBytes)
	default:
		return nil
	}
}

// measure is timed for a load that is under way already.
func (t *trial) measure(ctx context.Context, phase string, work func(*perf.Meter) error) (perf.Result, error) {
	if t.sustained {
		t.syncs = t.server.CountSyncs()
		defer func() {
			t.syncs.Close()
			t.syncs = nil // A warm-up may follow.
		}()
	}
	var before, after usage
	var result perf.Result
	err := t.profiled(ctx, phase, func() (err error) {
		if before, err = t.readUsage(ctx); err != nil {
			return err
		}
		meter := perf.NewMeter()
		if err := work(meter); err != nil {
			return err
		}
		result = meter.Result()
		after, err = t.readUsage(ctx)
		return err
	})
	if err != nil {
		return result, fmt.Errorf("%s: %w", phase, err)
	}
	if result.Bytes == 0 {
		return result, fmt.Errorf("%s: no record went through; raise --seconds or --brief-seconds", phase)
	}

	gigabytes := float64(result.Bytes) / 1e9
	t.record(phase, report.Throughput, result.MegabytesPerSecond)
	t.record(phase, report.RecordRate, result.RecordsPerSecond)
	if result.Latency != nil {
		t.recordLatency(phase, result.Latency)
	}
	t.record(phase, report.ClientCPU, (after.clientCPU-before.clientCPU).Seconds()/gigabytes)
	if len(t.server.PIDs()) > 0 {
		t.record(phase, report.ServerCPU, (after.serverCPU-before.serverCPU).Seconds()/gigabytes)
		t.record(phase, report.PeakResident, float64(after.peakResidentBytes)/1e6)
	}
	if len(t.server.Brokers) > 0 {
		t.record(phase, report.Allocations, (after.allocations-before.allocations)/float64(result.Records))
	}
	if t.sustained && !t.server.InMemory && (t.syncs != nil || len(t.server.Brokers) > 0) {
		t.record(phase, report.Syncs, (after.syncs-before.syncs)/result.Seconds)
	}
	if t.server.HasJVM() {
		t.record(phase, report.Compiling, 100*after.compilingShareSince(before))
	}
	if t.sustained && after.flushes > 0 {
		t.record(phase, report.Flushes, (after.flushes-before.flushes)/result.Seconds)
	}
	return result, nil
}

// usage is what the processes have used since they began.
type usage struct {
	serverCPU, compilerCPU, clientCPU time.Duration
	peakResidentBytes                 uint64
	allocations, syncs, flushes       float64
}

func (u usage) compilingShareSince(before usage) float64 {
	return (u.compilerCPU - before.compilerCPU).Seconds() / (u.serverCPU - before.serverCPU).Seconds()
}

func (t *trial) readUsage(ctx context.Context) (used usage, err error) {
	if used.allocations, err = t.server.Metric(ctx, "go_memstats_mallocs_total"); err != nil {
		return used, err
	}
	if t.sustained {
		if used.syncs, err = t.readSyncs(ctx); err != nil {
			return used, err
		}
		used.flushes = system.DeviceFlushes(t.server.Dir)
	}
	if _, used.peakResidentBytes, err = t.server.Resident(); err != nil {
		return used, err
	}
	if used.serverCPU, err = system.CPUTime(t.server.PIDs()...); err != nil {
		return used, err
	}
	if used.compilerCPU, err = t.server.CompilerTime(); err != nil {
		return used, err
	}
	used.clientCPU, err = system.CPUTime(cmp.Or(t.clientPID, os.Getpid()))
	return used, err
}

// readSyncs prefers the kernel's count to the broker's own, which may leave some out.
func (t *trial) readSyncs(ctx context.Context) (float64, error) {
	if t.syncs != nil {
		return t.syncs.Read()
	}
	return t.server.Metric(ctx, "echolog_fsync_duration_seconds_count")
}

// profiled runs work under CPU profiles of this process and of each broker, if the run takes any.
func (t *trial) profiled(ctx context.Context, phase string, work func() error) error {
	if t.profilePrefix == "" {
		return work()
	}
	prefix := t.profilePrefix + "." + strings.ReplaceAll(phase, " ", "-")
	file, err := os.Create(prefix + ".client.pprof")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	var group errgroup.Group
	for _, broker := range t.server.Brokers {
		group.Go(func() error {
			url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", broker.MetricsAddr(), math.Ceil(t.duration.Seconds()))
			profile, err := harness.GetPatiently(ctx, url)
			if err != nil {
				return err
			}
			return os.WriteFile(fmt.Sprintf("%s.broker-%d.pprof", prefix, broker.ID()), []byte(profile), 0o644)
		})
	}
	group.Go(func() error {
		defer pprof.StopCPUProfile()
		return work()
	})
	return group.Wait()
}

// beside calls repeat again and again for as long as work runs.
func beside(ctx context.Context, repeat func(context.Context) error, work func() error) error {
	ctx, stop := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		for ctx.Err() == nil {
			if err := repeat(ctx); err != nil && ctx.Err() == nil {
				return err
			}
		}
		return nil
	})
	err := work()
	stop()
	return errors.Join(err, group.Wait())
}
