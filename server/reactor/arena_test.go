package reactor

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/buffer"
)

func TestFramesInTheArenaKeepTheirBytes(t *testing.T) {
	a, err := newArena(8 << 20)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 1))
	type frame struct {
		*buffer.Buffer
		want []byte
	}
	var held []frame
	release := func(i int) {
		require.True(t, bytes.Equal(held[i].want, held[i].B))
		held[i].Release()
		held = slices.Delete(held, i, i+1)
	}
	// Together they are often more than the arena holds.
	for n := range 100 {
		want := numbered(n, minArenaFrameBytes/2+random.IntN(2<<20))
		held = append(held, frame{a.get(len(want)), want})
		require.Equal(t, len(want), copy(held[len(held)-1].B, want))
		for len(held) > 2+random.IntN(10) {
			release(random.IntN(len(held)))
		}
		a.shrink()
	}
	require.Contains(t, a.units, taken)
	for len(held) > 0 {
		release(0)
	}
	require.NotContains(t, a.units, taken)
	a.shrink()
	a.shrink()
	require.Equal(t, untouched, slices.Max(a.units), "all is given back to the kernel")
}
