package txnscript

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Start runs a client that is a program, until the test ends, and returns its Ask.
func Start(t *testing.T, command *exec.Cmd) func(string) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	defer log.Close()
	command.Stderr = log
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	kill := func() { _ = command.Process.Kill() } // It fails only for a process that has ended.
	t.Cleanup(func() {
		kill()
		_ = command.Wait() // It was killed.
		if text, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("=== log of %s\n%s", command, text[max(0, len(text)-6<<10):])
		}
	})
	answers := bufio.NewReader(output)
	return func(line string) string {
		defer time.AfterFunc(waitPatience, kill).Stop()
		_, _ = fmt.Fprintln(input, line) // If the program has ended, the read fails too.
		answer, err := answers.ReadString('\n')
		if err != nil {
			return fmt.Sprintf("failed: the program ended, or gave no answer in %v", waitPatience)
		}
		return answer[:len(answer)-1]
	}
}
