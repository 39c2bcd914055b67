package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/test/harness"
)

// CPUTime returns the user and system time of the processes, to the nanosecond.
func CPUTime(pids ...int) (time.Duration, error) {
	// Linux names a process's scheduler clock as clock_getcpuclockid(3) does.
	const schedulerClock = 2
	var total time.Duration
	for _, pid := range pids {
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
			return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
		}
		total += time.Duration(used.Nano())
	}
	return total, nil
}

// Resident returns the resident memory of the system's processes: now, and at their peaks.
func (s *Server) Resident() (nowBytes, peakBytes uint64, err error) {
	for _, pid := range s.PIDs() {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, 0, err
		}
		status, err := process.NewStatus()
		if err != nil {
			return 0, 0, err
		}
		nowBytes += status.VmRSS
		peakBytes += status.VmHWM
	}
	return nowBytes, peakBytes, nil
}

// ResetPeaks makes the peaks of Resident start from now.
func (s *Server) ResetPeaks() error {
	const resetPeak = "5" // See proc_pid_clear_refs(5).
	for _, pid := range s.PIDs() {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0); err != nil {
			return err
		}
	}
	return nil
}

// Settle waits until the processes are nearly idle, so that a phase does not pay for
// the making or deleting of a topic. It gives up after a while: a server that is
// never idle is measured as it is.
func (s *Server) Settle(ctx context.Context) error {
	const window, idleShare, mostWindows = 200 * time.Millisecond, 4, 25
	before, err := CPUTime(s.PIDs()...)
	if err != nil {
		return err
	}
	for range mostWindows {
		if err := harness.Sleep(ctx, window); err != nil {
			return err
		}
		after, err := CPUTime(s.PIDs()...)
		if err != nil || after-before < window/idleShare {
			return err
		}
		before = after
	}
	return nil
}

// DeviceFlushes returns how often the disk that holds dir has flushed its cache, for any
// process. It returns 0 if there is no such disk, or if the kernel keeps no count.
func DeviceFlushes(dir string) float64 {
	const flushesField = 15
	var status unix.Stat_t
	if unix.Stat(dir, &status) != nil {
		return 0
	}
	text, _ := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(status.Dev), unix.Minor(status.Dev)))
	fields := strings.Fields(string(text))
	if len(fields) <= flushesField {
		return 0
	}
	flushes, _ := strconv.ParseFloat(fields[flushesField], 64)
	return flushes
}

// Metric returns the sum over EchoLog's brokers of a metric that has no labels.
func (s *Server) Metric(ctx context.Context, name string) (float64, error) {
	var sum float64
	for _, broker := range s.Brokers {
		text, err := broker.Metrics(ctx)
		if err != nil {
			return 0, err
		}
		value, err := strconv.ParseFloat(Field(text, name+" "), 64)
		if err != nil {
			return 0, fmt.Errorf("read the metric %s: %w", name, err)
		}
		sum += value
	}
	return sum, nil
}

// Field returns the rest of the first line that has the prefix, or "".
func Field(text, prefix string) string {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// FlushDisk writes out the dirty pages of the file system that holds dir, so that
// one measurement does not pay for the last.
func FlushDisk(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	return unix.Syncfs(int(handle.Fd()))
}

// Evict drops the server's clean files from the page cache.
func (s *Server) Evict() error {
	return s.eachFile(func(path string) error {
		handle, err := os.Open(path)
		if err != nil {
			return err
		}
		defer handle.Close()
		return unix.Fadvise(int(handle.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}

// Cache reads the server's files, so that the page cache has them.
func (s *Server) Cache() error {
	return s.eachFile(func(path string) error {
		handle, err := os.Open(path)
		if err != nil {
			return err
		}
		defer handle.Close()
		_, err = io.Copy(io.Discard, handle)
		return err
	})
}

// DiskBytes returns the space that the server's files take, preallocation included.
func (s *Server) DiskBytes() (int64, error) {
	const blockBytes = 512
	var total int64
	err := s.eachFile(func(path string) error {
		var status unix.Stat_t
		err := unix.Stat(path, &status)
		total += status.Blocks * blockBytes
		return err
	})
	return total, err
}

// eachFile passes over files that the server deletes meanwhile.
func (s *Server) eachFile(visit func(path string) error) error {
	return filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
