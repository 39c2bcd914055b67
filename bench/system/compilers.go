package system

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// HasJVM reports whether Kafka or ZooKeeper is a part of the server.
func (s *Server) HasJVM() bool { return s.kafka != nil || s.Cluster != nil }

// compilerThreads returns the threads in which the server's JVMs compile.
func (s *Server) compilerThreads() ([]procfs.ProcStat, error) {
	if !s.HasJVM() {
		return nil, nil
	}
	var compilers []procfs.ProcStat
	for _, pid := range s.PIDs() {
		threads, err := procfs.AllThreads(pid)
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

// CompilerTime returns the CPU time that the server's JVMs have spent on compiling.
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
