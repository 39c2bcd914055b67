package storage

import (
	"bytes"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/faultfs"
)

var journalKinds = []kind{kindJournaled, kindConfirmed}

func TestRedoBringsBackNothingThatWasRemoved(t *testing.T) {
	for name, remove := range map[string]func(s *shelf){
		"truncated": func(s *shelf) {
			require.NoError(s.t, s.logs[0].Truncate(1))
			s.synced[0] = s.synced[0][:1]
		},
		"reset": func(s *shelf) {
			require.NoError(s.t, s.logs[0].Reset(Base{Epoch: codec.NoEpoch}))
			s.synced[0] = nil
		},
		"trimmed": func(s *shelf) {
			require.NoError(s.t, s.logs[0].Trim(s.logs[0].EndOffset()))
			s.synced[0] = nil
		},
		"deleted, and made again": func(s *shelf) {
			require.NoError(s.t, s.logs[0].Close())
			require.NoError(s.t, s.dir.RemoveTopic(s.logs[0].partition.Topic))
			require.NoError(s.t, s.openLog(0))
			s.synced[0] = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t, 1)
			s.put(0, 10)
			removed := s.put(0, 10)
			remove(s)
			// This is written in place of the others, and is not in the journal.
			s.put(0, maxSmallGroupBytes)
			s.findInJournal(removed)
			s.requireAllAfterPowerLoss()
		})
	}
}

func TestAFailedSyncOfASegmentLeavesItsBatchesInTheJournal(t *testing.T) {
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		s := newShelf(t, 2)
		s.put(0, 10)
		s.dir.background.Wait()
		s.disk.FailCall(0, cause)
		require.ErrorIs(t, s.logs[0].Sync(), cause)
		s.churn(1)
		if s.logs[0].CanReopen() {
			s.disk.DropUnwrittenPages()
			require.NoError(t, s.logs[0].Reopen(s.logs[0].id))
			s.requireAll()
			s.put(0, 10)
		} else {
			require.NoError(t, s.logs[0].Close())
			require.NoError(t, s.logs[1].Close())
			require.NoError(t, s.dir.Close())
			require.Len(t, s.journalFiles(), 1)
		}
		s.requireAllAfterPowerLoss()
	}
}

func TestDamageToTheJournalIsAHoleInEachLogThatItTouches(t *testing.T) {
	for name, harm := range map[string]func(*faultfs.FS, string, int64) error{"flipped": (*faultfs.FS).Flip, "unreadable": (*faultfs.FS).SpoilSector} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t, 3)
			lost := []string{s.put(0, 1000), s.put(1, 1000)}
			s.put(2, 10)
			s.put(0, 10)
			s.losePower()
			for _, value := range lost {
				path, position := s.findInJournal(value)
				require.NoError(t, harm(s.disk, path, position+600))
			}
			s.start(s.calls)
			for i, log := range s.logs[:2] {
				require.Len(t, log.Holes(), 1)
				require.Equal(t, [2]int64{1, 2}, [2]int64{log.Holes()[0].Offset, log.Holes()[0].Until})
				require.EqualValues(t, len(s.synced[i]), log.EndOffset(), "no offset is used again")
			}
			after, err := readBatches(s.logs[0].Log, 2, 1)
			require.NoError(t, err)
			texts, _ := recordsOf(t, after)
			require.Equal(t, s.synced[0][2:], texts)
			require.Equal(t, s.synced[2], s.logs[2].records())
		})
	}
}

func TestTheLastRoundIsConfirmedAtTheNextTick(t *testing.T) {
	s := newShelf(t, 1)
	path, position := s.findInJournal(s.put(0, 10))
	s.tick(1)
	s.losePower()
	require.NoError(t, s.disk.Flip(path, position))
	s.start(s.calls)
	require.Len(t, s.logs[0].Holes(), 1)
}

func TestALogThatCannotBeRedoneHoldsUpNoOther(t *testing.T) {
	s := newShelf(t, 2)
	s.losePower()
	var cause error = syscall.EMFILE
	s.openDir(refusing{s.calls, "/0/0", &cause})
	require.ErrorIs(t, s.openLog(0), cause)
	require.NoError(t, s.openLog(1))
	s.churn(1)
	files := len(s.journalFiles())

	cause = nil
	require.NoError(t, s.openLog(0))
	require.Len(t, s.journalFiles(), files-1)
	s.requireAll()
	s.requireAllAfterPowerLoss()
}

// An entry behind a torn one is dropped by recovery, and may stay in the journal.
func TestAnEntryThatRecoveryDroppedDoesNotOverwriteItsSuccessor(t *testing.T) {
	s := newShelf(t, 2)
	held, release := s.calls.Hang(faultfs.SyncCall, journalName)
	s.synced[1] = append(s.synced[1], s.write(1, 10))
	awaitHeld(t, held)
	torn, dropped := s.write(0, 10), s.write(0, 10)
	release()
	s.losePower()
	path, position := s.findInJournal(torn)
	require.NoError(t, s.disk.Flip(path, position))

	var cause error = syscall.EMFILE
	s.openDir(refusing{s.calls, "/1/0", &cause})
	require.NoError(t, s.openLog(0))
	s.put(0, maxSmallGroupBytes)
	s.findInJournal(dropped)
	s.requireAllAfterPowerLoss()
}

func TestAPayloadThatLooksLikeAnEntryIsNotRedone(t *testing.T) {
	s := newShelf(t, 2)
	victim := s.logs[0]
	forged := batchOf("forged")
	forged.Stamp(1, 0)
	key := victim.activeKey()
	payload := append([]byte("spoil me"), appendBatchEntry(nil, 1, &key, victim.Bytes(), forged)...)
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(0, nil, payload, nil)
	_, _, err := s.logs[1].Stage(builder.Finish(codec.CompressionNone, codec.NoProducer, 0, -1), 0)
	require.NoError(t, err)
	require.NoError(t, s.logs[1].Write())
	s.losePower()
	path, position := s.findInJournal("spoil me")
	require.NoError(t, s.disk.Flip(path, position))
	s.start(s.calls)
	require.Equal(t, s.synced[0], s.logs[0].records())
}

func TestDumpShowsWhatOnlyTheJournalHasAndChangesNothing(t *testing.T) {
	s := newShelf(t, 2)
	require.NoError(t, s.logs[0].Sync())
	lost := s.put(1, 10)
	s.put(0, 10)
	s.put(1, 10)
	s.losePower()
	path, position := s.findInJournal(lost)
	require.NoError(t, s.disk.Flip(path, position))
	before := contentsOf(t, s.disk)

	found := make([][]string, 2)
	reports, err := Dump(s.disk, dataPath, func(Identity) bool { return true }, func(stored StoredBatch) error {
		texts, _ := recordsOf(t, []codec.Batch{stored.Batch})
		found[stored.Identity.Partition.Index] = append(found[stored.Identity.Partition.Index], texts...)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, [][]string{s.synced[0], slices.Delete(s.synced[1], 1, 2)}, found)
	require.Empty(t, reports[0].Damage)
	require.Len(t, reports[1].Damage, 1)
	require.Equal(t, before, contentsOf(t, s.disk))
}

func TestANewerJournalIsReportedAsNewerAndLeftAlone(t *testing.T) {
	for _, k := range journalKinds {
		s := newShelf(t, 1)
		s.losePower()
		newer := finishSeal(append(appendFields(beginSeal(nil, k, 2), s.dir.journal.files.salt), "another layout"...))
		require.NoError(t, writeCached(s.disk, s.journalFiles()[0], newer, 2048))
		before := contentsOf(t, s.disk)
		_, err := Verify(s.disk, dataPath)
		require.ErrorIs(t, err, feature.ErrNewer)
		_, err = OpenDir(s.disk, dataPath, 1)
		require.ErrorIs(t, err, feature.ErrNewer)
		require.Equal(t, before, contentsOf(t, s.disk))
	}
}

// FuzzJournal puts any bytes, and a sealed body of each kind, before an entry, which must still be found.
func FuzzJournal(f *testing.F) {
	const salt = 0x0102030405060708
	key := segmentKey{codec.PartitionID{Topic: codec.TopicID{1}, Index: 2}, 3, 4}
	sound := appendBatchEntry(nil, salt, &key, 5, batchOf("v"))
	f.Add(sound[sealBytes:])
	f.Add(sound[:len(sound)/2])
	f.Add(appendConfirmation(nil, salt, &key, &extent{sizeBytes: 9})[sealBytes:])
	f.Fuzz(func(t *testing.T, junk []byte) {
		data := bytes.Clone(junk)
		for _, k := range journalKinds {
			data = append(data, finishSeal(append(beginSeal(nil, k, 1), junk...))...)
		}
		var last journalEntry
		err := eachEntry(append(data, sound...), salt, func(_ int, entry *journalEntry) { last = *entry })
		require.True(t, isNewer(err) || last.key == key && last.position == 5)
	})
}

func TestRemovingATopicFreesTheJournalOfWhatItsFailedLogsLeft(t *testing.T) {
	s := newShelf(t, 1)
	s.put(0, 10)
	s.dir.background.Wait()
	s.disk.FailCall(0, syscall.EIO)
	require.ErrorIs(t, s.logs[0].Sync(), syscall.EIO)
	require.NoError(t, s.logs[0].Close())
	require.NoError(t, s.dir.RemoveTopic(s.logs[0].partition.Topic))
	require.NoError(t, s.dir.Close())
	require.Empty(t, s.journalFiles())
}
