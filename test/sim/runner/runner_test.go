package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// `make sim` runs many more seeds.
func TestSimulator(t *testing.T) {
	simulator, err := Build(t.TempDir())
	require.NoError(t, err)

	t.Run("some seeds pass", func(t *testing.T) {
		summary := simulator.RunAll(1, 6, 1)
		require.Empty(t, summary.Failures)
		require.Equal(t, 6, summary.Passed)
		require.Positive(t, summary.Counts["batches acknowledged"])
		require.Positive(t, summary.Counts["offsets committed"])
		require.Positive(t, summary.Counts["transactions: committed"])
		require.Positive(t, summary.Counts["transactions: markers repeated late"])
	})
	t.Run("a seed replays exactly", func(t *testing.T) {
		tell := func(seed uint64) string {
			var story strings.Builder
			_, err := simulator.Run(t.Context(), seed, &story)
			require.NoError(t, err)
			require.Contains(t, story.String(), "fault: ")
			return story.String()
		}
		first, second := tell(7), tell(8)
		require.NotEqual(t, first, second)
		require.Equal(t, first, tell(7))
		require.Equal(t, second, tell(8))
	})
}

func TestAnEditMustMatchExactlyOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "source.go")
	require.NoError(t, os.WriteFile(file, []byte("one two two"), 0o600))
	for _, old := range []string{"two", "three"} {
		_, err := WriteOverlay(t.TempDir(), Edit{File: file, Old: old})
		require.ErrorContains(t, err, "exactly once")
	}
}
