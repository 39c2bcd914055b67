package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/echolog/echolog/test/sim/runner"
)

const (
	// surveyedSeeds are those of the simulator from which a site's seeds are picked.
	surveyedSeeds = 24
	// A fault may make a wait or a loop endless. A judge hangs if it takes hangFactor
	// times as long as it does with no fault, and hangMargin more.
	hangFactor = 5
	hangMargin = 5 * time.Second
	// controlMargin lets a run with no fault outlast a stall of the machine.
	controlMargin = time.Minute
	// memoryLimit, in KiB, ends such a loop sooner if it allocates.
	memoryLimit = "ulimit -d 1000000"
	// surveyDir keeps what each binary's judges reach, for the next run.
	surveyDir = ".cache/mutants"
)

// A judge is one test, or one seed of the simulator, built with every site behind its switch.
type judge struct {
	Name string
	// Took and Reaches are of a run with no fault.
	Took    time.Duration
	Reaches []int

	run runFunc
}

// A runFunc runs the judge of that name, with one more variable in its environment.
type runFunc func(ctx context.Context, name, variable string) error

// catches says how the judge notices the fault, or "" if it does not. A busy or paused
// machine can fail any test that has a deadline. So a failure counts only if the judge
// then passes with no fault, and fails once more with it.
func (j judge) catches(s site) string {
	if j.runWith(s.number, j.Took) == "" {
		return ""
	}
	began := time.Now()
	if j.runWith(noSite, j.Took+controlMargin) != "" {
		return ""
	}
	return j.runWith(s.number, max(j.Took, time.Since(began)))
}

func (j judge) runWith(fault int, usualTime time.Duration) (failure string) {
	ctx, cancel := context.WithTimeout(context.Background(), hangFactor*usualTime+hangMargin)
	defer cancel()
	switch err := j.run(ctx, j.Name, siteVariable+"="+strconv.Itoa(fault)); {
	case err == nil:
		return ""
	case ctx.Err() != nil:
		return j.Name + " hangs"
	default:
		return j.Name + " fails"
	}
}

func reaching(judges []judge, s site) []judge {
	return slices.DeleteFunc(slices.Clone(judges), func(j judge) bool { return !slices.Contains(j.Reaches, s.number) })
}

// testEnvironment makes property tests repeat, and fail at once without leaving a file.
var testEnvironment = []string{"RAPID_SEED=1", "RAPID_SHRINKTIME=0s", "RAPID_NOFAILFILE=true"}

func testJudges(scratch, overlay, pkg string) ([]judge, error) {
	binary := filepath.Join(scratch, strings.ReplaceAll(pkg, "/", "-")+".test")
	build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, "./"+pkg)
	// With no cgo and no -test.timeout, the runtime reports a deadlock at once.
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the tests of %s: %w\n%s", pkg, err, output)
	}
	names, err := exec.Command(binary, "-test.list", "^(Test|Fuzz)").Output()
	if err != nil {
		return nil, fmt.Errorf("list the tests of %s: %w", pkg, err)
	}
	return survey(binary, strings.Fields(string(names)), func(ctx context.Context, name, variable string) error {
		test := exec.CommandContext(ctx, "sh", "-c", memoryLimit+`; exec "$0" "$@"`, binary, "-test.failfast", "-test.run", "^"+name+"$")
		// A test that is killed leaves its files in scratch.
		test.Dir, test.Env = pkg, slices.Concat(os.Environ(), testEnvironment, []string{variable, "TMPDIR=" + scratch})
		if output, err := test.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
}

func seedJudges(scratch string, edits []runner.Edit) ([]judge, error) {
	built, err := runner.Build(scratch, edits...)
	if err != nil {
		return nil, err
	}
	names := make([]string, surveyedSeeds)
	for i := range names {
		names[i] = fmt.Sprint("seed ", i+1)
	}
	return survey(built.Path(), names, func(ctx context.Context, name, variable string) error {
		simulator := built
		simulator.Environment = []string{variable}
		_, err := simulator.Run(ctx, uint64(slices.Index(names, name)+1), nil)
		return err
	})
}

// survey finds out which sites each judge of a binary reaches.
func survey(binary string, names []string, run runFunc) ([]judge, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	kept := filepath.Join(surveyDir, fmt.Sprintf("%x.json", sha256.Sum256(program)))
	judges := make([]judge, len(names))
	var earlier []judge
	if stored, err := os.ReadFile(kept); err == nil && json.Unmarshal(stored, &earlier) == nil {
		copy(judges, earlier)
	}
	for i, name := range names {
		if judges[i].run = run; judges[i].Name != name {
			if judges[i], err = trace(binary+".trace", name, run); err != nil {
				return nil, err
			}
		}
	}
	stored, err := json.Marshal(judges)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(surveyDir, 0o750); err != nil {
		return nil, err
	}
	return judges, os.WriteFile(kept, stored, 0o600)
}

// trace runs a judge with no fault. It must pass, or every fault would seem caught.
func trace(path, name string, run runFunc) (judge, error) {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return judge{}, err
	}
	began := time.Now()
	if err := run(context.Background(), name, traceVariable+"="+path); err != nil {
		return judge{}, fmt.Errorf("%s fails with no fault: %w", name, err)
	}
	j := judge{Name: name, Took: time.Since(began), run: run}
	numbers, err := os.ReadFile(path)
	if err != nil {
		return judge{}, err
	}
	for field := range strings.FieldsSeq(string(numbers)) {
		number, err := strconv.Atoi(field)
		if err != nil {
			return judge{}, err
		}
		j.Reaches = append(j.Reaches, number)
	}
	return j, nil
}
