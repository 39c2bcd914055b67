package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Trial is one round of one workload on one system, whose figures are in the rows.
type Trial struct {
	Workload string `json:"workload"`
	System   string `json:"system"`
	// Seconds is the time for which its phases wrote, at most.
	Seconds  float64  `json:"seconds"`
	Profiled bool     `json:"profiled,omitempty"`
	Versions []string `json:"versions,omitempty"`
}

// AddTrial notes a trial whose samples were added.
func (r *Results) AddTrial(trial Trial) {
	r.Trials = append(r.Trials, trial)
	r.listVersions()
}

// AddFailure notes a trial that gave no figures.
func (r *Results) AddFailure(workload, system string, err error) {
	r.Failures = append(r.Failures, failurePrefix(workload, system)+err.Error())
}

func failurePrefix(workload, system string) string { return workload + "/" + system + ": " }

// Drop forgets every round of a workload on a system, failed or not.
func (r *Results) Drop(workload, system string) {
	r.Rows = slices.DeleteFunc(r.Rows, func(row *Row) bool { return row.Workload == workload && row.System == system })
	r.Trials = slices.DeleteFunc(r.Trials, func(trial Trial) bool { return trial.Workload == workload && trial.System == system })
	r.Failures = slices.DeleteFunc(r.Failures, func(failure string) bool { return strings.HasPrefix(failure, failurePrefix(workload, system)) })
	r.listVersions()
}

func (r *Results) listVersions() {
	r.Versions = nil
	for _, trial := range r.Trials {
		for _, version := range trial.Versions {
			if version != "" && !slices.Contains(r.Versions, version) {
				r.Versions = append(r.Versions, version)
			}
		}
	}
}

// Continue readies the results for a piece with these settings, if its figures can stand beside theirs.
func (r *Results) Continue(settings Settings) error {
	if settings.Quick != r.Settings.Quick || settings.MaxBytes != r.Settings.MaxBytes {
		return errors.New("the earlier results differ in --quick or --max-mib; give the same, or another --out")
	}
	r.Settings = settings
	return nil
}

// SetMachine refuses a machine other than that of the earlier pieces.
func (r *Results) SetMachine(machine Machine) error {
	if len(r.Rows) == 0 {
		r.Machine = machine
	}
	if was := r.Machine; was.CPU != machine.CPU || was.Cores != machine.Cores || was.FileSystem != machine.FileSystem {
		return fmt.Errorf("the earlier results are from another machine (%s, %d cores, %s); give another --out", was.CPU, was.Cores, was.FileSystem)
	}
	return nil
}

// Rounds returns how often a workload has been measured on a system.
func (r *Results) Rounds(workload, system string) int { return len(r.seconds(workload, system)) }

func (r *Results) seconds(workload, system string) []float64 {
	var seconds []float64
	for _, trial := range r.Trials {
		if trial.Workload == workload && trial.System == system {
			seconds = append(seconds, trial.Seconds)
		}
	}
	return seconds
}

// describeRounds returns such as "2 × 30 s", or "1 × 10 s, 1 × 30 s".
func (r *Results) describeRounds(workload, system string) string {
	seconds := slices.Sorted(slices.Values(r.seconds(workload, system)))
	var parts []string
	for len(seconds) > 0 {
		count := 1
		for count < len(seconds) && seconds[count] == seconds[0] {
			count++
		}
		parts = append(parts, fmt.Sprintf("%d × %g s", count, seconds[0]))
		seconds = seconds[count:]
	}
	return strings.Join(parts, ", ")
}
