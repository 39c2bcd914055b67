// Command sim runs the simulator over a range of seeds.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/test/sim"
)

func main() {
	seeds := flag.Uint64("seeds", 200, "how many seeds to run")
	start := flag.Uint64("start", 1, "the first seed")
	maxFailures := flag.Int("failures", 5, "stop after this many failures")
	flag.Parse()

	// One seed is a replay, so it tells its story.
	story := io.Discard
	if *seeds == 1 {
		story = os.Stdout
	}
	var (
		runs           errgroup.Group
		mu             sync.Mutex
		passed, failed int
		total          sim.Result
	)
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := *start; seed < *start+*seeds; seed++ {
		runs.Go(func() error {
			mu.Lock()
			enough := failed >= *maxFailures
			mu.Unlock()
			if enough {
				return nil
			}
			result, err := sim.Run(seed, story)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed++
				fmt.Printf("seed %d: %v\nreplay it with: make sim SEEDS=1 START=%d\n\n", seed, err, seed)
				return err
			}
			passed++
			total.Batches += result.Batches
			total.Commits += result.Commits
			total.Faults += result.Faults
			total.Elections += result.Elections
			total.Recoveries += result.Recoveries
			total.Rebuilds += result.Rebuilds
			return nil
		})
	}
	err := runs.Wait()
	fmt.Printf("%d batches and %d offsets acknowledged through %d faults, %d elections, %d recoveries and %d rebuilds\n%d passed, %d failed\n",
		total.Batches, total.Commits, total.Faults, total.Elections, total.Recoveries, total.Rebuilds, passed, failed)
	if err != nil {
		os.Exit(1)
	}
}
