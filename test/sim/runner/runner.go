// Package runner builds the simulator on a deterministic Go runtime, and runs
// each seed in a process of its own, so that no seed depends on those before it.
//
// This package is not a public Go API.
package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	workerPackage = "github.com/echolog/echolog/test/sim/worker"
	// spinTime is real time, and a hundred times what a seed takes. Only a
	// goroutine that loops without waiting lasts so long.
	spinTime = 2 * time.Minute
	// memoryLimit, in KiB, ends such a loop sooner if it allocates: nothing is collected.
	memoryLimit = "ulimit -d 3000000"
)

// Counts says how much runs did, by the name of the event.
type Counts map[string]int

// Simulator is a built worker.
type Simulator struct {
	worker string
	// Environment is for what the edits of the product may read.
	Environment []string
}

// Build builds a worker in dir, from the product's sources with edits applied.
func Build(dir string, edits ...Edit) (Simulator, error) {
	ofRuntime, err := editsOfRuntime()
	if err != nil {
		return Simulator{}, err
	}
	overlay, err := WriteOverlay(dir, append(ofRuntime, edits...)...)
	if err != nil {
		return Simulator{}, err
	}
	worker := filepath.Join(dir, "worker")
	build := exec.Command("go", "build", "-overlay", overlay, "-o", worker, workerPackage)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return Simulator{}, fmt.Errorf("build the simulator: %w\n%s", err, output)
	}
	return Simulator{worker: worker}, nil
}

// Path is where the worker's binary lies.
func (s Simulator) Path() string { return s.worker }

// Run simulates one seed, and writes what happens to story unless that is nil.
// An error is a violation of safety or liveness, or a panic.
func (s Simulator) Run(ctx context.Context, seed uint64, story io.Writer) (Counts, error) {
	ctx, cancel := context.WithTimeout(ctx, spinTime)
	defer cancel()
	var verdict bytes.Buffer
	worker := exec.CommandContext(ctx, "/bin/sh", "-c", memoryLimit+`; exec "$0" "$1"`, s.worker, strconv.FormatUint(seed, 10))
	worker.Env, worker.Stdout, worker.Stderr = slices.Concat(runtimeEnvironment, s.Environment), story, &verdict
	worker.Cancel = func() error { return worker.Process.Signal(syscall.SIGQUIT) } // It prints its stacks.
	if err := worker.Run(); err != nil {
		return nil, errors.Join(errors.New(string(bytes.TrimSpace(verdict.Bytes()))), ctx.Err())
	}
	var counts Counts
	return counts, json.Unmarshal(verdict.Bytes(), &counts)
}

// Failure is a seed that did not pass.
type Failure struct {
	Seed uint64
	Err  error
}

// Summary is the outcome of many seeds.
type Summary struct {
	Passed   int
	Failures []Failure
	// Counts adds up the seeds that passed.
	Counts Counts
}

// RunAll runs count seeds from first on, on all processors, and stops after maxFailures.
func (s Simulator) RunAll(first, count uint64, maxFailures int) Summary {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var (
		runs    errgroup.Group
		mu      sync.Mutex
		summary = Summary{Counts: Counts{}}
	)
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := first; seed < first+count && ctx.Err() == nil; seed++ {
		runs.Go(func() error {
			counts, err := s.Run(ctx, seed, nil)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case ctx.Err() != nil:
			case err != nil:
				if summary.Failures = append(summary.Failures, Failure{seed, err}); len(summary.Failures) >= maxFailures {
					stop()
				}
			default:
				summary.Passed++
				for name, count := range counts {
					summary.Counts[name] += count
				}
			}
			return nil
		})
	}
	_ = runs.Wait() // Failures are in the summary.
	return summary
}
