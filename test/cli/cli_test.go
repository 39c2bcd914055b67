// Package cli_test runs the real echolog binary against real brokers.
//
// This package is not a public Go API.
package cli_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const (
	patience     = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// shell runs commands, with --brokers added once it has a broker.
type shell struct {
	t      *testing.T
	broker *harness.Broker
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shell{t: t, broker: harness.NewBroker(t, harness.BrokerOptions{})}
}

func (s shell) context() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	return ctx
}

// args splits a command at spaces. Arguments that may hold one go in more.
func (s shell) args(command string, more []string) []string {
	args := append(strings.Fields(command), more...)
	if s.broker != nil {
		args = append(args, "--brokers", s.broker.Addr())
	}
	return args
}

func (s shell) run(stdin, command string, more ...string) harness.Result {
	s.t.Helper()
	result, err := harness.Run(s.context(), stdin, s.args(command, more)...)
	require.NoError(s.t, err)
	return result
}

// feed returns the stdout of a command that must succeed.
func (s shell) feed(stdin, command string, more ...string) string {
	s.t.Helper()
	result := s.run(stdin, command, more...)
	require.Zero(s.t, result.ExitCode, "%s: %s", command, result.Stderr)
	return result.Stdout
}

func (s shell) ok(command string, more ...string) string {
	s.t.Helper()
	return s.feed("", command, more...)
}

// refused returns the stderr of a command that must exit with code and name cause.
func (s shell) refused(code int, cause, stdin, command string, more ...string) string {
	s.t.Helper()
	result := s.run(stdin, command, more...)
	require.Equal(s.t, code, result.ExitCode, "%s: %s", command, result.Stderr)
	require.Contains(s.t, result.Stderr, cause, command)
	require.NotContains(s.t, result.Stderr, "\x1b", command)
	return result.Stderr
}

// await runs a command until it prints want.
func (s shell) await(want, command string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); s.ok(command) != want; time.Sleep(pollInterval) {
		require.False(s.t, time.Now().After(deadline), "%s never printed %q", command, want)
	}
}

func (s shell) file(name, content string) string {
	path := filepath.Join(s.t.TempDir(), name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// job is a command that runs beside the test.
type job struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	output io.ReadCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

func (s shell) start(command string, more ...string) *job {
	s.t.Helper()
	cmd, err := harness.Command(s.context(), s.args(command, more)...)
	require.NoError(s.t, err)
	j := &job{t: s.t, cmd: cmd}
	j.stdin, err = cmd.StdinPipe()
	require.NoError(s.t, err)
	j.output, err = cmd.StdoutPipe()
	require.NoError(s.t, err)
	j.stdout, cmd.Stderr = bufio.NewReader(j.output), &j.stderr
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it by then.
	return j
}

func (j *job) write(text string) {
	_, err := io.WriteString(j.stdin, text)
	require.NoError(j.t, err)
}

func (j *job) readLine() string {
	line, err := j.stdout.ReadString('\n')
	require.NoError(j.t, err)
	return line
}

func (j *job) signal(signal os.Signal) { require.NoError(j.t, j.cmd.Process.Signal(signal)) }

// requireExit waits for the command, and returns its stderr.
func (j *job) requireExit(code int) string {
	j.t.Helper()
	_ = j.cmd.Wait() // The exit code says more.
	require.Equal(j.t, code, j.cmd.ProcessState.ExitCode(), j.stderr.String())
	return j.stderr.String()
}

func parseJSON[Value any](t *testing.T, text string) Value {
	t.Helper()
	var value Value
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// numbered returns the lines from, from+1, ... up to and not including until.
func numbered(from, until int) string {
	var lines strings.Builder
	for i := from; i < until; i++ {
		fmt.Fprintln(&lines, i)
	}
	return lines.String()
}

// requireSameBytes spares the log a diff of megabytes.
func requireSameBytes(t *testing.T, want, got string) {
	t.Helper()
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	require.True(t, want == got, "want %d bytes, got %d; at byte %d: want %.40q, got %.40q", len(want), len(got), at, want[at:], got[at:])
}
