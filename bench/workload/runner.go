// Package workload says what is measured, on which systems, and runs it.
//
// This package is not a public Go API.
package workload

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
)

// trialPatience, and trialPhases times the length of a phase, bound a trial that hangs.
const (
	trialPatience = 90 * time.Second
	trialPhases   = 20
	// oncePatience is added for a workload that runs once.
	oncePatience = 5 * time.Minute
)

// workload is one load, which each of its systems gets in turn.
type workload struct {
	name, shape string
	systems     []system.System
	partitions  int
	run         func(ctx context.Context, t *trial) error
	// once is for a workload that is too slow to repeat, and takes several samples itself.
	once bool
	// needs selects the trials whose figures this one reads.
	needs func(workload string, on system.System) bool
	// admits, if set, picks among the systems once those figures are there.
	admits func(on system.System) bool
}

// Runner runs trials, each one workload on one freshly started system, and adds
// their figures to Results.
type Runner struct {
	Results *report.Results
	// Extra are peers beyond the built-in ones.
	Extra []system.System
	// Only selects trials by "workload/system".
	Only *regexp.Regexp

	BinDir, DataDir, ProfileDir string
}

type selection struct {
	workload *workload
	system   system.System
}

func (s selection) name() string { return s.workload.name + "/" + s.system.Name }

// Names returns the selected trials, in the order of a round.
func (r *Runner) Names() []string {
	var names []string
	for _, selected := range r.selections() {
		names = append(names, selected.name())
	}
	return names
}

func (r *Runner) selections() []selection {
	var all []selection
	for _, workload := range plan(r.Results, r.Extra) {
		for _, on := range workload.systems {
			all = append(all, selection{workload, on})
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(candidate selection) bool {
		return !r.Only.MatchString(candidate.name()) && !slices.ContainsFunc(all, func(other selection) bool {
			return r.Only.MatchString(other.name()) && other.workload.needs != nil && other.workload.needs(candidate.workload.name, candidate.system)
		})
	})
}

// Run makes the rounds. Each visits every trial once, so that the machine's
// moods fall on all systems alike. A failed trial is noted, and the rest go on.
func (r *Runner) Run(ctx context.Context) error {
	selections := r.selections()
	for round := 1; round <= r.Results.Settings.Rounds; round++ {
		if round > 1 {
			// No system always follows the same one. Only the first round has needs to meet.
			slices.Reverse(selections)
		}
		for _, selected := range selections {
			workload := selected.workload
			if workload.once && round > 1 || workload.admits != nil && !workload.admits(selected.system) {
				continue
			}
			began := time.Now()
			summary, err := r.runTrial(ctx, selected, round)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err != nil {
				summary = "FAILED: " + err.Error()
				r.Results.Failures = append(r.Results.Failures, fmt.Sprintf("%s: %v", selected.name(), err))
			}
			log.Printf("round %d  %-44s %5.1f s  %s", round, selected.name(), time.Since(began).Seconds(), summary)
		}
	}
	return nil
}

func (r *Runner) runTrial(ctx context.Context, selected selection, round int) (summary string, err error) {
	settings := r.Results.Settings
	patience := trialPatience + trialPhases*settings.Duration()
	if selected.workload.once && !settings.Quick {
		patience += oncePatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	dir, err := os.MkdirTemp(r.DataDir, "trial")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	// The last trial's garbage is not this one's to collect.
	debug.FreeOSMemory()

	on := selected.system
	server, err := on.Start(ctx, system.Options{BinDir: r.BinDir, Dir: dir, Partitions: selected.workload.partitions, Quick: settings.Quick})
	if err != nil {
		return "", err
	}
	defer server.Close()
	t := &trial{server: server, settings: settings, workload: selected.workload.name}
	if r.ProfileDir != "" {
		t.profilePrefix = filepath.Join(r.ProfileDir, fmt.Sprintf("%s.%s.%d", t.workload, on.Name, round))
	}
	if err := selected.workload.run(ctx, t); err != nil {
		cancel()
		return "", fmt.Errorf("%w\n%s", err, server.LogTails())
	}

	// Only a trial whose data was verified counts.
	r.Results.AddVersion(server.Version)
	var firsts []string
	for i, sample := range t.samples {
		r.Results.Add(report.Traits{Shape: selected.workload.shape, Durability: on.Durability, Syncs: on.Syncs, Peer: on.Peer}, sample)
		if i == 0 || sample.Phase != t.samples[i-1].Phase {
			firsts = append(firsts, fmt.Sprintf("%s %.4g %s", sample.Phase, sample.Value, sample.Metric))
		}
	}
	return strings.Join(firsts, "; "), nil
}
