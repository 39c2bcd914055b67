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
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = childEnvironment()
	cmd.SysProcAttr = childAttributes()
	return cmd, nil
}

// Result is what a finished run of the echolog binary left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs the echolog binary to its end. A non-zero exit is a result, not an error.
func Run(ctx context.Context, stdin string, args ...string) (Result, error) {
	cmd, err := Command(ctx, args...)
	if err != nil {
		return Result{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err = cmd.Run()
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return Result{}, fmt.Errorf("echolog %s: %w\n%s", strings.Join(args, " "), errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}, nil
}

// childEnvironment keeps the user's own EchoLog settings away from the children.
func childEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ECHOLOG_") })
}
