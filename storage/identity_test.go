package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/test/faultfs"
)

func TestALogRemembersTheLowestMinISROfItsRecords(t *testing.T) {
	f := newFixture(t, 1000)
	setMinISR := func(count int32) { f.configure(func(s *settings.Values) { s.MinISR = count }) }
	setMinISR(1)
	setMinISR(2)
	require.EqualValues(t, 2, f.LowestMinISR(), "it had no records under the first")
	f.put(batchOf("v"))
	setMinISR(3)
	f.restart()
	require.EqualValues(t, 2, f.LowestMinISR())
	setMinISR(1)
	setMinISR(3)
	require.EqualValues(t, 1, f.LowestMinISR())
}

func TestAnIdentityWhoseFirstSyncFailedIsWrittenAgain(t *testing.T) {
	f := newFixture(t, 1000)
	f.disk.FailNextSync()
	require.ErrorContains(t, f.tryPut(batchOf("refused")), identityName)
	f.disk.Kill()
	f.reopen()
	f.put(batchOf("acknowledged"))
	f.disk.LoseAllUnsynced()

	dir, err := OpenDir(f.disk, f.dir.Path(), f.dir.label.BrokerID)
	require.NoError(t, err)
	defer dir.Close()
	found, err := dir.Identities()
	require.NoError(t, err)
	require.Len(t, found, 1, "a rebuild would not know the topic")
}

func TestNewReplicasAreStoredBesideTheWriter(t *testing.T) {
	s := newShelf(t, 1)
	f := s.logs[0]
	stored := func() Identity {
		identities, err := s.dir.Identities()
		require.NoError(t, err)
		return identities[0]
	}
	_, release := s.calls.Hang(faultfs.SyncCall, identityName)
	f.id.Replicas = []int32{7, 8}
	require.NoError(t, f.Configure(f.id))
	s.put(0, 10)
	require.NoError(t, f.Configure(f.id))
	require.NotEqual(t, f.id.Replicas, stored().Replicas)
	s.dir.background.Go(release)
	f.id.Partitions++
	require.NoError(t, f.Configure(f.id))
	require.Equal(t, f.id, stored(), "a later change waits for the earlier")

	s.disk.FailNextSync()
	f.id.Replicas = []int32{8}
	require.NoError(t, f.Configure(f.id))
	s.dir.background.Wait()
	require.NotEqual(t, f.id, stored())
	require.NoError(t, f.Configure(f.id))
	require.Equal(t, f.id, stored(), "a failure is made up for")
}
