package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Command prepares a run of the echolog binary that ends with ctx.
func Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	return CommandOf(ctx, binary, args...), nil
}

// CommandOf is Command for another binary, such as a release's.
func CommandOf(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = childEnvironment()
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// Result is what a finished run of the echolog binary left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs the echolog binary to its end. A non-zero exit is a result, not an error.
func Run(ctx context.Context, stdin string, args ...string) (Result, error) {
	binary, err := Binary()
	if err != nil {
		return Result{}, err
	}
	return RunBinary(ctx, binary, stdin, args...)
}

// RunBinary is Run for another binary, such as a release's.
func RunBinary(ctx context.Context, binary, stdin string, args ...string) (Result, error) {
	cmd := CommandOf(ctx, binary, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return Result{}, fmt.Errorf("echolog %s: %w\n%s", strings.Join(args, " "), errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}, nil
}

// childEnvironment keeps the user's own EchoLog settings away from the children.
func childEnvironment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ECHOLOG_") })
	return append(inherited, "ECHOLOG_CONTEXTS_FILE="+os.DevNull)
}
