package cores

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpareProcessorsAreNotCountedAsCores(t *testing.T) {
	defer added.Store(0)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	AddSpareProcessors()
	AddSpareProcessors()
	require.Equal(t, 1+spareProcessors, runtime.GOMAXPROCS(0))
	require.Equal(t, 1, Count())
}
