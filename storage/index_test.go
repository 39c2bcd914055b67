package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/storage/vfs"
)

// mappingCounter counts the mappings that are made, and those that are still open.
type mappingCounter struct {
	vfs.FS
	made, open int
}

type countedMapping struct {
	vfs.Mapping
	counter *mappingCounter
}

func (c *mappingCounter) Map(path string) (vfs.Mapping, error) {
	mapping, err := c.FS.Map(path)
	if err != nil {
		return nil, err
	}
	c.made, c.open = c.made+1, c.open+1
	return countedMapping{mapping, c}, nil
}

func (m countedMapping) Close() error {
	m.counter.open--
	return m.Mapping.Close()
}

func TestAnIndexIsMappedOnceAndOnlyWhileItIsRead(t *testing.T) {
	f := newFixture(t, 1<<30)
	mappings := &mappingCounter{FS: f.disk}
	f.disk.Kill()
	require.NoError(t, f.open(mappings))
	for growths := 1; growths <= 2; growths++ {
		f.fill(10, indexIntervalBytes)
		f.saveRecoveryPointIfBehind(1) // The recent entries go to the file.
		require.Len(t, f.records(), 10*growths)
		require.Equal(t, []int{growths, 1}, []int{mappings.made, mappings.open})
	}
	f.wait(time.Second)
	f.wait(time.Second)
	require.Zero(t, mappings.open)
}
