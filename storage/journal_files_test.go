package storage

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyASmallRoundOnNewBlocksPreparesThoseBehindIt(t *testing.T) {
	const block = 4 << 10
	for name, c := range map[string]struct {
		position, roundBytes, wantedBytes int
	}{
		"written before":      {position: 9 * block, roundBytes: block, wantedBytes: block},
		"on new blocks":       {position: 10 * block, roundBytes: block, wantedBytes: maxPreparedBytes},
		"a large round":       {position: 10 * block, roundBytes: 9 * block, wantedBytes: 9 * block},
		"near the file's end": {position: 97 * block, roundBytes: block, wantedBytes: 3 * block},
	} {
		t.Run(name, func(t *testing.T) {
			f, buffer := journalFile{writtenBytes: 10 * block, allocatedBytes: 100 * block}, bytes.Repeat([]byte{1}, 2*maxRoundBytes)
			blocks := f.withPreparedBlocks(buffer[:c.roundBytes], int64(c.position))
			require.Equal(t, c.wantedBytes, len(blocks))
			require.Equal(t, c.roundBytes, bytes.Count(blocks, []byte{1}), "the rest is zeros")
		})
	}
}
