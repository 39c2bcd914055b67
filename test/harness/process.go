package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// startTimeout allows for a machine that runs many test packages at once.
	startTimeout = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
	tailLines    = 60
)

// process is a server that can be run many times, all runs sharing one log.
type process struct {
	name    string
	logPath string
	current atomic.Pointer[run]
}

type run struct {
	child  *os.Process
	exited chan struct{}
	err    error // set before exited closes
}

func (p *process) launch(program string, args, environment []string) error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.name)
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintf(log, "--- %s starts at %s\n", p.name, time.Now().Format(time.RFC3339Nano))

	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(childEnvironment(), environment...)
	cmd.SysProcAttr = childAttributes()

	r := &run{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	r.child = cmd.Process
	p.current.Store(r)
	return nil
}

// await polls ready until it succeeds, and gives up at once if the process exits.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	r := p.current.Load()
	if r == nil {
		return fmt.Errorf("%s was never started", p.name)
	}
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-r.exited:
			return fmt.Errorf("%s exited before it was ready (%v)\n%s", p.name, r.err, p.LogTail())
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) { // The server is not at fault, and its log would bury the cause.
				return context.Cause(ctx)
			}
			return fmt.Errorf("%s is not ready: %w\n%s", p.name, err, p.LogTail())
		case <-time.After(pollInterval):
		}
	}
}

// Running reports whether the process is alive. A paused one is.
func (p *process) Running() bool {
	r := p.current.Load()
	if r == nil {
		return false
	}
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// PID returns the id of the latest run, or 0 before the first.
func (p *process) PID() int {
	if r := p.current.Load(); r != nil {
		return r.child.Pid
	}
	return 0
}

// Kill is kill -9. It returns once the process is gone, and does nothing if it already is.
func (p *process) Kill() {
	if r := p.current.Load(); r != nil {
		_ = r.child.Kill() // fails only for a process that has exited
		<-r.exited
	}
}

// Terminate sends SIGTERM and waits. Any exit status but 0 is an error.
func (p *process) Terminate(ctx context.Context) error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Wait waits for the process to exit. Any exit status but 0 is an error.
func (p *process) Wait(ctx context.Context) error {
	r := p.current.Load()
	if r == nil {
		return fmt.Errorf("%s was never started", p.name)
	}
	select {
	case <-r.exited:
		if r.err != nil {
			return fmt.Errorf("%s: %w", p.name, r.err)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s did not exit: %w", p.name, ctx.Err())
	}
}

// Pause freezes the process, with its sockets left open.
func (p *process) Pause() error { return p.signal(syscall.SIGSTOP) }

// Resume lets a paused process go on.
func (p *process) Resume() error { return p.signal(syscall.SIGCONT) }

func (p *process) signal(signal syscall.Signal) error {
	if !p.Running() {
		return fmt.Errorf("%s is not running", p.name)
	}
	return p.current.Load().child.Signal(signal)
}

// LogPath returns the file that holds the output of every run.
func (p *process) LogPath() string { return p.logPath }

// Log returns the output of every run.
func (p *process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of the output, under a heading.
func (p *process) LogTail() string {
	lines := strings.SplitAfter(p.Log(), "\n")
	return fmt.Sprintf("=== log of %s\n%s", p.name, strings.Join(lines[max(0, len(lines)-tailLines):], ""))
}
