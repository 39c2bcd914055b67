package system

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// syncTracepoint fires for each fsync and fdatasync, of a file or a directory, and for each
// write with O_DSYNC. Unlike the tracepoint of a system call, it slows no other call.
const syncTracepoint = "events/ext4/ext4_sync_file_enter"

// SyncCounter has the kernel count the syncs of some processes, so that none can leave one out.
type SyncCounter struct{ threads []*os.File }

// CountSyncs starts to count the syncs of the system's processes but ZooKeeper.
// It returns nil if the kernel cannot: that takes ext4, and root.
func (s *Server) CountSyncs() *SyncCounter {
	var pids []int
	for _, broker := range s.Brokers {
		pids = append(pids, broker.PID())
	}
	for _, program := range s.programs {
		pids = append(pids, program.PID())
	}
	counter := new(SyncCounter)
	if counter.start(s.Dir, pids) != nil {
		counter.Close()
		return nil
	}
	return counter
}

func (c *SyncCounter) start(dir string, pids []int) error {
	var fileSystem unix.Statfs_t
	if err := unix.Statfs(dir, &fileSystem); err != nil || fileSystem.Type != unix.EXT4_SUPER_MAGIC {
		return errors.Join(err, fmt.Errorf("%s is not on ext4", dir))
	}
	id, err := tracepointID(syncTracepoint)
	if err != nil {
		return err
	}
	// A thread that starts later counts towards the one that started it.
	event := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: id, Bits: unix.PerfBitInherit}
	for _, pid := range pids {
		threads, err := procfs.AllThreads(pid)
		if err != nil {
			return err
		}
		for _, thread := range threads {
			fd, err := unix.PerfEventOpen(&event, thread.PID, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
			if errors.Is(err, unix.ESRCH) {
				continue // The thread has ended.
			}
			if err != nil {
				return err
			}
			c.threads = append(c.threads, os.NewFile(uintptr(fd), syncTracepoint))
		}
	}
	return nil
}

// tracepointID opens tracefs without attaching it anywhere, since many machines do not mount it.
func tracepointID(tracepoint string) (uint64, error) {
	config, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(config)
	if err := unix.FsconfigCreate(config); err != nil {
		return 0, err
	}
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return 0, err
	}
	defer unix.Close(root)
	text, err := os.ReadFile(fmt.Sprintf("/proc/self/fd/%d/%s/id", root, tracepoint))
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}

// Read returns the syncs so far.
func (c *SyncCounter) Read() (float64, error) {
	var total uint64
	for _, thread := range c.threads {
		var count uint64
		if err := binary.Read(thread, binary.NativeEndian, &count); err != nil {
			return 0, fmt.Errorf("read the kernel's count of syncs: %w", err)
		}
		total += count
	}
	return float64(total), nil
}

// Close ends the count. It does nothing to nil.
func (c *SyncCounter) Close() {
	if c == nil {
		return
	}
	for _, thread := range c.threads {
		_ = thread.Close() // Nothing was written.
	}
}
