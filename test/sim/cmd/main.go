// Command sim runs the simulator over a range of seeds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/echolog/echolog/test/sim/runner"
)

func main() {
	seeds := flag.Uint64("seeds", 200, "how many seeds to run; with 1, its story is told")
	start := flag.Uint64("start", 1, "the first seed")
	maxFailures := flag.Int("failures", 5, "stop after this many failures")
	flag.Parse()
	if err := run(*start, *seeds, *maxFailures); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(start, seeds uint64, maxFailures int) error {
	dir, err := os.MkdirTemp("", "echolog-sim")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	simulator, err := runner.Build(dir)
	if err != nil {
		return err
	}
	if seeds == 1 {
		_, err := simulator.Run(context.Background(), start, os.Stdout)
		return err
	}
	summary := simulator.RunAll(start, seeds, maxFailures)
	for _, name := range slices.Sorted(maps.Keys(summary.Counts)) {
		fmt.Printf("%10d %s\n", summary.Counts[name], name)
	}
	fmt.Printf("%d passed, %d failed\n", summary.Passed, len(summary.Failures))
	var failures []error
	for _, f := range summary.Failures {
		failures = append(failures, fmt.Errorf("\nseed %d: %.3000w\nreplay it with: make sim SEEDS=1 START=%d", f.Seed, f.Err, f.Seed))
	}
	return errors.Join(failures...)
}
