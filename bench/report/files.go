package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const resultsFile = "results.json"

// Save puts results.json in dir.
func (r *Results) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	encoded, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	// A run that is killed here keeps the results that it had.
	path := filepath.Join(dir, resultsFile)
	if err := os.WriteFile(path+".new", append(encoded, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Write puts results.json, results.md and the charts in dir.
func (r *Results) Write(dir string) error {
	if err := r.Save(dir); err != nil {
		return err
	}
	for _, chart := range r.charts() {
		if err := chart.save(filepath.Join(dir, chart.fileName())); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "results.md"), []byte(r.markdown()), 0o644)
}

// Read returns the results that Write put in dir.
func Read(dir string) (*Results, error) {
	encoded, err := os.ReadFile(filepath.Join(dir, resultsFile))
	if err != nil {
		return nil, fmt.Errorf("%w; run the benchmark first", err)
	}
	results := new(Results)
	return results, json.Unmarshal(encoded, results)
}

// Publish is Write for the manual. It takes only a whole, sound run.
func (r *Results) Publish(dir string) error {
	switch {
	case r.Settings.Quick:
		return errors.New("the last run had --quick; publish a full run")
	case slices.ContainsFunc(r.Trials, func(trial Trial) bool { return trial.Profiled }):
		return errors.New("some trials had --profile, which slows them; publish a run without it, or run them again with --replace")
	case len(r.Missing) > 0:
		return fmt.Errorf("publish a full run; with --resume, run the trials that this one lacks: %s", strings.Join(r.Missing, " "))
	case len(r.Failures) > 0:
		return fmt.Errorf("%d trials of the last run failed; publish a run in which none does, or run them again with --replace", len(r.Failures))
	}
	return r.Write(dir)
}
