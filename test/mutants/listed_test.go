package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This tells at once of a safeguard that has moved, where `make mutants` takes minutes.
func TestEachListedSafeguardIsInItsFileOnce(t *testing.T) {
	for _, f := range slices.Concat(listed, listedMoves, listedMending, listedCosts, listedIdle) {
		source, err := os.ReadFile(filepath.Join("..", "..", f.file))
		require.NoError(t, err, f.name)
		assert.Equal(t, 1, strings.Count(string(source), f.safeguard), f.name)
	}
}
