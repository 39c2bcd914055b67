//go:build upgrade

package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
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
	patience     = 90 * time.Second
	pollInterval = 50 * time.Millisecond
)

// binary is one version of the echolog command.
type binary string

var (
	apidiff = flag.String("apidiff", "apidiff", "path of golang.org/x/exp/cmd/apidiff")

	released, current binary
	releasedSource    string
)

func TestMain(m *testing.M) {
	release, err := harness.BuildRelease(harness.FirstRelease)
	var built string
	if err == nil {
		built, err = harness.Binary()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	released, current, releasedSource = binary(release.Binary), binary(built), release.SourceDir
	os.Exit(m.Run())
}

func TestThePublicAPIKeepsAllOfTheReleasedOne(t *testing.T) {
	root, err := harness.Root()
	require.NoError(t, err)
	run := func(dir string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), *apidiff, args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	for _, pkg := range []string{"github.com/echolog/echolog/client", "github.com/echolog/echolog/server"} {
		exported := filepath.Join(t.TempDir(), "api")
		run(releasedSource, "-w", exported, pkg)
		require.Empty(t, run(root, "-incompatible", exported, pkg), pkg)
	}
}

// try splits the command at spaces.
func (b binary) try(t *testing.T, stdin, format string, args ...any) harness.Result {
	t.Helper()
	result, err := harness.RunBinary(t.Context(), string(b), stdin, strings.Fields(fmt.Sprintf(format, args...))...)
	require.NoError(t, err)
	return result
}

func (b binary) feed(t *testing.T, stdin, format string, args ...any) string {
	t.Helper()
	result := b.try(t, stdin, format, args...)
	require.Zero(t, result.ExitCode, "%s %s\n%s%s", b, fmt.Sprintf(format, args...), result.Stdout, result.Stderr)
	return result.Stdout
}

func (b binary) run(t *testing.T, format string, args ...any) string {
	t.Helper()
	return b.feed(t, "", format, args...)
}

func requireLevels(t *testing.T, brokers string, level, possible int) {
	t.Helper()
	var status struct {
		Level    int `json:"feature_level"`
		Possible int `json:"possible_feature_level"`
	}
	require.NoError(t, json.Unmarshal([]byte(current.run(t, "cluster status --json --brokers %s", brokers)), &status))
	require.Equal(t, []int{level, possible}, []int{status.Level, status.Possible})
}

func requireBlocked(t *testing.T, brokers, obstacle string) {
	t.Helper()
	for _, flags := range []string{"--dry-run", ""} {
		result := current.try(t, "", "cluster upgrade %s --brokers %s", flags, brokers)
		require.Equal(t, 1, result.ExitCode, result.Stdout)
		require.Contains(t, result.Stderr, obstacle)
	}
}

// requireRefusal starts the first release as a stopped broker.
func requireRefusal(t *testing.T, b *harness.Broker, cause string) {
	t.Helper()
	b.Binary = string(released)
	earlier := len(b.Log())
	require.ErrorContains(t, b.Start(t.Context()), "exit status 1")
	require.Contains(t, b.Log()[earlier:], cause)
}

// requireRefusedUntouched is for a directory at level 2.
func requireRefusedUntouched(t *testing.T, b *harness.Broker) {
	t.Helper()
	before := contentsOf(t, b.DataDir())
	requireRefusal(t, b, "has format version 2, and this release reads version 1")
	require.Equal(t, before, contentsOf(t, b.DataDir()))
}

func contentsOf(t *testing.T, dir string) map[string]string {
	contents := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			contents[path] = string(data)
		}
		return err
	}))
	return contents
}

// await polls on the test's own goroutine, where a check may fail the test.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pollInterval) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func awaitDirLevel(t *testing.T, b *harness.Broker) {
	t.Helper()
	await(t, fmt.Sprintf("the directory of broker %d is at level 2", b.ID()), func() bool {
		label, err := os.ReadFile(filepath.Join(b.DataDir(), "echolog.json"))
		require.NoError(t, err)
		return strings.Contains(string(label), `"feature_level":2`)
	})
}
