package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
)

// A batch begins with zeros, which is also what the simulator sees of a bad sector.
func TestABatchThatBeginsInABadSectorIsNoSoundCopy(t *testing.T) {
	const name = "/segment.log"
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(0, nil, []byte("value"), nil)
	m := &machine{disk: &disk{FS: faultfs.New(1)}}
	file, err := m.disk.OpenWritable(name)
	require.NoError(t, err)
	_, err = file.WriteAt(builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1), sectorBytes-1)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	require.Len(t, m.batchesIn([]string{name}), 1)

	require.NoError(t, m.disk.SpoilSector(name, 0))
	require.Empty(t, m.batchesIn([]string{name}))
}
