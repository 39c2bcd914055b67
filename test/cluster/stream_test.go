package cluster

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestGoSourcesSurviveALeaderKilledInMidStream(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{})
	succeed(t, cluster, "", "topic", "create", "sources", "--replicas", "3", "--min-isr", "2")
	awaitPartition(t, cluster, "sources", hasISR(3))
	sources := goSources(t)
	lines := int64(bytes.Count(sources, []byte("\n")))
	require.Greater(t, lines, int64(1_000_000))

	var stderr strings.Builder
	produce, err := harness.Command(t.Context(), "produce", "sources", "--brokers", cluster.BrokerList(), "--timeout", patience.String())
	require.NoError(t, err)
	produce.Stderr = &stderr
	stdin, err := produce.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, produce.Start())

	// The pipe holds little, so a write returns with batches still on their way.
	third := len(sources) / 3
	_, err = stdin.Write(sources[:third])
	require.NoError(t, err)
	before := awaitPartition(t, cluster, "sources", func(p partition) bool { return p.HighWatermark > 0 })
	_, err = stdin.Write(sources[third : 2*third])
	require.NoError(t, err)
	cluster.Broker(before.Leader).Kill()
	_, writeErr := stdin.Write(sources[2*third:])
	stdin.Close()
	require.NoError(t, produce.Wait(), "%s", &stderr)
	require.NoError(t, writeErr)

	after := awaitPartition(t, cluster, "sources", func(p partition) bool { return p.HighWatermark > 0 })
	require.NotEqual(t, before.Leader, after.Leader)
	require.Greater(t, after.LeaderEpoch, before.LeaderEpoch)
	require.Equal(t, lines, after.HighWatermark)

	consumed := sha256.New()
	stderr.Reset()
	consume, err := harness.Command(t.Context(), "consume", "sources", "--brokers", cluster.BrokerList())
	require.NoError(t, err)
	consume.Stdout, consume.Stderr = consumed, &stderr
	require.NoError(t, consume.Run(), "%s", &stderr)
	require.Equal(t, sha256.Sum256(sources), [sha256.Size]byte(consumed.Sum(nil)))
}

// goSources returns the .go files of the Go distribution, each ending in a newline.
func goSources(t *testing.T) []byte {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	tree := os.DirFS(strings.TrimSpace(string(root)))
	var sources bytes.Buffer
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) != ".go" {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		sources.Write(text)
		if !bytes.HasSuffix(text, []byte("\n")) {
			sources.WriteByte('\n')
		}
		return err
	})
	require.NoError(t, err)
	return sources.Bytes()
}
