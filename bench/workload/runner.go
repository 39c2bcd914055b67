// Package workload says what is measured, on which systems, and runs it.
//
// This package is not a public Go API.
package workload

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
)

// trialPatience, and trialPhases times the length of a phase, bound a trial that hangs.
const (
	trialPatience = 90 * time.Second
	trialPhases   = 20
	// sustainedPhases takes the place of trialPhases where phases are long.
	sustainedPhases = 4
	// oncePatience is added for a workload that runs once.
	oncePatience = 5 * time.Minute
	// startPatience bounds the start of a server and its warm-up, and the making of a large topic.
	startPatience = 5 * time.Minute
)

// sustainedGCPercent spares the cores, which the load generator shares with the servers.
const sustainedGCPercent = 400

// workload is one load, which each of its systems gets in turn.
type workload struct {
	name, shape string
	systems     []system.System
	partitions  int
	run         func(ctx context.Context, t *trial) error
	// sustained is for a workload with long phases. Such workloads share a server within a round.
	sustained bool
	// short gives a workload the short phase, which is enough for one at a fixed rate.
	short bool
	// once is for a workload that is too slow to repeat.
	once bool
	// warmsItself is for a workload whose own passes warm a new server.
	warmsItself bool
	// needs selects the trials whose figures this one reads.
	needs func(workload string, on system.System) bool
	// admits, if set, picks among the systems once those figures are there.
	admits func(on system.System) bool
}

// Runner runs trials, each one workload on one system, and adds their figures to Results.
type Runner struct {
	Results *report.Results
	// Extra are peers beyond the built-in ones.
	Extra []system.System
	// Only selects trials by "workload/system".
	Only *regexp.Regexp
	// Replace drops what Results has of the trials that Only matches.
	Replace bool
	// Version is EchoLog's.
	Version string

	BinDir, DataDir, MemoryDir, ProfileDir string
	// SaveDir gets the results after each trial, so that a run that is cut short keeps them.
	SaveDir string
}

// Run makes the rounds that Results lacks. Each visits every trial once, so that the
// machine's moods fall on all systems alike. A failed trial is noted, and the rest go on.
func (r *Runner) Run(ctx context.Context) error {
	selections := r.selections()
	for _, selected := range selections {
		if r.Replace && r.Only.MatchString(selected.name()) {
			r.Results.Drop(selected.workload.name, selected.system.Name)
		}
	}
	for round := 1; round <= r.Results.Settings.Rounds; round++ {
		for _, shared := range r.order(selections, round) {
			if err := r.runShared(ctx, shared, round); err != nil {
				return err
			}
		}
	}
	return nil
}

// runShared runs trials on one server, which is replaced only if one of them fails.
func (r *Runner) runShared(ctx context.Context, shared []selection, round int) error {
	var host host
	defer host.close()
	for _, selected := range shared {
		if !r.due(selected, round) {
			continue
		}
		began := time.Now()
		summary, err := r.runTrial(ctx, &host, selected, round)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			host.close()
			summary = "FAILED: " + err.Error()
			r.Results.AddFailure(selected.workload.name, selected.system.Name, err)
		}
		log.Printf("round %d  %-44s %5.1f s  %s", round, selected.name(), time.Since(began).Seconds(), summary)
		r.Results.Missing = r.missing()
		if err := r.Results.Save(r.SaveDir); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) runTrial(ctx context.Context, host *host, selected selection, round int) (summary string, err error) {
	workload, on, settings := selected.workload, selected.system, r.Results.Settings
	duration := selected.phaseDuration(settings)
	if workload.sustained {
		defer debug.SetGCPercent(debug.SetGCPercent(sustainedGCPercent))
	}
	if err := host.ready(ctx, r, selected); err != nil {
		return "", err
	}
	// The last trial's garbage is not this one's to collect.
	debug.FreeOSMemory()

	server := host.server
	defer server.Lend(on)()
	ctx, cancel := context.WithTimeout(ctx, workload.patience(duration))
	defer cancel()
	t := &trial{server: server, settings: settings, duration: duration, workload: workload.name, sustained: workload.sustained}
	if r.ProfileDir != "" {
		t.profilePrefix = filepath.Join(r.ProfileDir, fmt.Sprintf("%s.%s.%d", t.workload, on.Name, round))
	}
	if err := workload.run(ctx, t); err != nil {
		return "", fmt.Errorf("%w\n%s", err, server.LogTails())
	}

	// Only a trial whose data was verified counts.
	for _, sample := range t.samples {
		r.Results.Add(report.Traits{Shape: workload.shape, Durability: on.Durability, Syncs: on.Syncs, Peer: on.Peer}, sample)
	}
	versions := []string{server.Version}
	if len(server.Brokers) > 0 {
		versions = slices.Insert(versions, 0, r.Version)
	}
	r.Results.AddTrial(report.Trial{Workload: workload.name, System: on.Name, Seconds: duration.Seconds(), Profiled: r.ProfileDir != "", Versions: versions})
	return t.summary(), nil
}

func (w *workload) patience(phase time.Duration) time.Duration {
	switch {
	case w.sustained:
		return startPatience + sustainedPhases*phase
	case w.once:
		return trialPatience + trialPhases*phase + oncePatience
	default:
		return trialPatience + trialPhases*phase
	}
}
