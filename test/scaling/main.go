// Command scaling runs each of a broker's jobs at its usual size and at ten times
// that, on real files, and fails if the larger costs far more than ten times as much.
// It needs Linux, and about 3 GB in the directory for temporary files.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"text/tabwriter"
	"time"
)

const (
	factor = 10
	// maxRatio leaves room for noise, for caches and for the logarithm of a sort.
	maxRatio = 20
)

// job prepares work of some size in an empty directory, and has the meter measure it.
type job struct {
	name string
	size int
	run  func(dir string, size int, m *meter) error
}

func main() {
	pattern := flag.String("jobs", "", "run only the jobs whose names match this regular expression")
	flag.Parse()
	chosen, err := regexp.Compile(*pattern)
	if err == nil {
		err = compare(chosen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "scaling:", err)
		os.Exit(1)
	}
}

func compare(chosen *regexp.Regexp) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "job\tsize\tCPU s\tat %[1]dx\tratio\twritten MB\tat %[1]dx\tratio\n", factor)
	var excesses []error
	matched := false
	for _, j := range jobs {
		if !chosen.MatchString(j.name) {
			continue
		}
		matched = true
		usual, err := j.costAt(j.size)
		if err != nil {
			return err
		}
		large, err := j.costAt(factor * j.size)
		if err != nil {
			return err
		}
		cpuRatio, writtenRatio := large.cpu.Seconds()/usual.cpu.Seconds(), float64(large.writtenBytes)/float64(max(1, usual.writtenBytes))
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.2f\t%.1f\t%.1f\t%.1f\t%.1f\n", j.name, j.size,
			usual.cpu.Seconds(), large.cpu.Seconds(), cpuRatio, float64(usual.writtenBytes)/1e6, float64(large.writtenBytes)/1e6, writtenRatio)
		if ratio := max(cpuRatio, writtenRatio); ratio > maxRatio {
			excesses = append(excesses, fmt.Errorf("%s: %d times the job costs %.0f times as much, and the limit is %d", j.name, factor, ratio, maxRatio))
		}
	}
	if !matched {
		return fmt.Errorf("no job's name matches %q", chosen)
	}
	return errors.Join(excesses...)
}

func (j job) costAt(size int) (cost, error) {
	dir, err := os.MkdirTemp("", "echolog-scaling-")
	if err != nil {
		return cost{}, err
	}
	var m meter
	if err := errors.Join(j.run(dir, size, &m), os.RemoveAll(dir)); err != nil {
		return cost{}, fmt.Errorf("%s, at size %d: %w", j.name, size, err)
	}
	return m.cost, nil
}

// cost is that of the whole process, in the kernel too.
type cost struct {
	cpu          time.Duration
	writtenBytes int64
}

type meter struct{ cost }

func (m *meter) measure(work func() error) error {
	runtime.GC() // What preparing left behind is not the job's.
	before, err := costSoFar()
	if err == nil {
		err = work()
	}
	after, afterErr := costSoFar()
	m.cpu += after.cpu - before.cpu
	m.writtenBytes += after.writtenBytes - before.writtenBytes
	return errors.Join(err, afterErr)
}

var writtenLine = regexp.MustCompile(`wchar: (\d+)`)

func costSoFar() (cost, error) {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return cost{}, err
	}
	counters, err := os.ReadFile("/proc/self/io")
	match := writtenLine.FindSubmatch(counters)
	if match == nil {
		return cost{}, errors.Join(errors.New("counting written bytes needs Linux's /proc/self/io"), err)
	}
	writtenBytes, err := strconv.ParseInt(string(match[1]), 10, 64)
	return cost{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), writtenBytes}, err
}
