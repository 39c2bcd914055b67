package system

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// compilerThreads returns the threads in which Kafka's JVMs compile, and MirrorMaker's.
func (s *Server) compilerThreads() ([]procfs.ProcStat, error) {
	if s.kafka == nil {
		return nil, nil
	}
	var compilers []procfs.ProcStat
	for _, node := range s.programs {
		threads, err := procfs.AllThreads(node.PID())
		if err != nil {
			return nil, err
		}
		for _, thread := range threads {
			status, err := thread.Stat()
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ESRCH) {
				return nil, err
			}
			if strings.Contains(status.Comm, " CompilerThre") {
				compilers = append(compilers, status)
			}
		}
	}
	return compilers, nil
}

// CompilerTime returns the CPU time that Kafka's JVMs have spent on compiling.
func (s *Server) CompilerTime() (time.Duration, error) {
	threads, err := s.compilerThreads()
	var seconds float64
	for _, thread := range threads {
		seconds += thread.CPUTime()
	}
	return time.Duration(seconds * float64(time.Second)), err
}

// SetCompilerNiceness sets the priority of the threads that compile. Without the right to raise it, it does nothing.
func (s *Server) SetCompilerNiceness(niceness int) error {
	threads, err := s.compilerThreads()
	if err != nil {
		return err
	}
	for _, thread := range threads {
		if err := unix.Setpriority(unix.PRIO_PROCESS, thread.PID, niceness); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
