package sim

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// `make sim` runs many more seeds, without the race detector.
func TestSomeSeeds(t *testing.T) {
	for seed := range uint64(5) {
		result, err := Run(seed, io.Discard)
		require.NoError(t, err, "make sim SEEDS=1 START=%d", seed)
		require.Positive(t, result.Batches)
		require.Positive(t, result.Faults)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	var first, second strings.Builder
	firstResult, _ := Run(7, &first)
	secondResult, _ := Run(7, &second)
	require.Equal(t, firstResult, secondResult)
	require.Contains(t, first.String(), "fault: ")
	require.Equal(t, first.String(), second.String())
}
