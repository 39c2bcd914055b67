package storage

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/storage/vfs"
)

// The sample was written by the first release, and is never regenerated. It has
// a compacted segment, a closed one, and an active one with a recovery point.
func TestADataDirectoryOfVersion1Opens(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.CopyFS(path, os.DirFS("testdata/version1")))
	reports, err := Verify(vfs.OS, path)
	require.NoError(t, err)
	require.Len(t, reports, 1)
	require.Empty(t, reports[0].Damage)
	id := testIdentity(300)
	id.Settings.Compact = true
	require.Equal(t, id, reports[0].Identity)

	f := openOnDisk(t, path, id)
	require.Equal(t, "sample", f.dir.ClusterID())
	require.NotZero(t, f.recoveryPointBytes)
	require.Equal(t, Epochs{{Epoch: 0, Offset: 0}, {Epoch: 3, Offset: 8}}, f.Epochs())
	require.EqualValues(t, 1, f.StartOffset())
	texts, offsets := recordsOf(t, f.batches())
	require.Equal(t, []string{"a=6", "b=", "c=8", "c=9", "c=10", "c=11", "c=12", "c=13"}, texts)
	require.Equal(t, []int64{6, 7, 8, 9, 10, 11, 12, 13}, offsets)
	require.Nil(t, f.manifest.first().index.file.rebuilt)
	require.NotNil(t, f.manifest.first().index.file.mapping, "the index is read, not rebuilt")
	ps, err := f.readSnapshot(&f.active)
	require.NoError(t, err)
	require.Len(t, ps.byID[9].window, 4)
	f.epoch = 3
	f.requireDuplicate(batchFrom(9, 5, 0, "c=13"), 13)
}

// This sample is never regenerated either. It is what a power loss left of two logs,
// whose segments lack all batches but the first of the first log.
func TestAJournalOfVersion1IsRedone(t *testing.T) {
	for index, values := range [][]string{{"<0000000001>", "<0000000003>"}, {"<0000000002>", "<0000000004>", "<0000000005>"}} {
		path, id := t.TempDir(), testIdentity(1<<30)
		require.NoError(t, os.CopyFS(path, os.DirFS("testdata/journal")))
		id.Partition.Index = int32(index)
		require.Equal(t, values, openOnDisk(t, path, id).records())
	}
}

// Nor is this one. It has ledgers, and snapshots and a recovery point of version 2.
func TestALogWithTransactionsOpens(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.CopyFS(path, os.DirFS("testdata/transactions")))
	f := openOnDisk(t, path, testIdentity(400))
	require.NotZero(t, f.recoveryPointBytes)
	first := f.manifest.first()
	data, err := readFile(f.fs, f.pathOf(first.ledgerName()))
	require.NoError(t, err)
	key, stored, err := parseLedgerFile(data)
	require.NoError(t, err)
	require.Equal(t, first.ledgerKey(), key)
	require.Equal(t, map[int64][]span{2: {{1, 3, Aborted}}}, stored.hidden)
	ps, err := f.readSnapshot(&f.active)
	require.NoError(t, err)
	require.Len(t, ps.open, 2)

	f.requireOutcomes(map[Outcome][]string{Committed: {"spans"}, Aborted: {"first", "second"}, Undecided: {"open"}})
	require.EqualValues(t, 2, f.StableOffset(f.EndOffset()))
	require.Equal(t, standing{epoch: 2, firstOffset: -1, markerOffset: 6, number: 2}, f.standingOf(2))
}
