package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/test/sim/runner"
)

// judges has, for each package that gets faults, the packages whose tests may catch them.
var judges = map[string][]string{
	"storage":           {"storage", "replica"},
	"replica":           {"replica"},
	"replica/rules":     {"replica/rules", "replica"},
	"zkmeta/controller": {"zkmeta/controller"},
}

const (
	// survivorSeeds are simulated for a fault that those tests miss.
	survivorSeeds = 6
	// A fault may make a loop endless. It counts as caught at these limits, in CPU seconds and KiB.
	limits = "ulimit -t 30; ulimit -d 2000000"
	// hangFactor times a suite's usual time counts as a hang.
	hangFactor = 3
)

// suite is one package's tests, built with every site behind its switch.
type suite struct {
	pkg, binary string
	timeout     time.Duration
}

func (s *suite) run(site int) error {
	test := exec.Command("sh", "-c", limits+`; exec "$0" "$@"`, s.binary, "-test.failfast", "-test.timeout", s.timeout.String())
	test.Dir, test.Env = s.pkg, append(os.Environ(), siteVariable+"="+strconv.Itoa(site))
	if output, err := test.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", s.pkg, err, output)
	}
	return nil
}

func buildSuite(scratch, overlay, pkg string) (*suite, error) {
	s := &suite{pkg: pkg, binary: filepath.Join(scratch, strings.ReplaceAll(pkg, "/", "-")+".test")}
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", s.binary, "./"+pkg).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the tests of %s: %w\n%s", pkg, err, output)
	}
	began := time.Now()
	err := s.run(0) // With no fault they must pass, or every fault would seem caught.
	s.timeout = hangFactor*time.Since(began) + 5*time.Second
	return s, err
}

// plantMechanically prints the faults that nothing caught. Some of those change
// only speed or nothing at all, so it is for a person to judge them, and never fails.
func plantMechanically(scratch string, wanted *regexp.Regexp, sample int, seed uint64) error {
	packages := slices.Sorted(maps.Keys(judges))
	sites, edits, err := instrument(packages)
	if err != nil {
		return err
	}
	simulator, err := runner.Build(scratch, edits...)
	if err != nil {
		return err
	}
	if failures := simulator.RunAll(1, survivorSeeds, 1).Failures; len(failures) > 0 {
		return fmt.Errorf("seed %d fails with no fault: %w", failures[0].Seed, failures[0].Err)
	}
	overlay, err := runner.WriteOverlay(scratch, edits...)
	if err != nil {
		return err
	}
	suites := make(map[string]*suite)
	for _, pkg := range packages {
		if suites[pkg], err = buildSuite(scratch, overlay, pkg); err != nil {
			return err
		}
	}

	sites = slices.DeleteFunc(sites, func(s site) bool { return !wanted.MatchString(s.String()) })
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
	chosen := sites[:min(sample, len(sites))]
	var (
		hunts                errgroup.Group
		byTests, bySimulator atomic.Int64
	)
	hunts.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range chosen {
		hunts.Go(func() error {
			switch {
			case slices.ContainsFunc(judges[s.pkg], func(pkg string) bool { return suites[pkg].run(s.number) != nil }):
				byTests.Add(1)
			case someSeedFails(simulator, s):
				bySimulator.Add(1)
			default:
				fmt.Println("missed:", s)
			}
			return nil
		})
	}
	err = hunts.Wait()
	fmt.Printf("%d of %d sites got a fault: the tests caught %d, the simulator %d more, and %d were missed\n",
		len(chosen), len(sites), byTests.Load(), bySimulator.Load(), int64(len(chosen))-byTests.Load()-bySimulator.Load())
	return err
}

func someSeedFails(simulator runner.Simulator, s site) bool {
	simulator.Environment = []string{siteVariable + "=" + strconv.Itoa(s.number)}
	for seed := range uint64(survivorSeeds) {
		if _, err := simulator.Run(context.Background(), 1+seed, nil); err != nil {
			return true
		}
	}
	return false
}
