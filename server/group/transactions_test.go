package group

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

var producer = codec.Producer{ID: 7, Epoch: 1}

func (f *fixture) hold(number int64, topic string, offset int64) error {
	commit := codec.CommitOffsetsRequest{GroupMember: outsider, Offsets: []codec.GroupOffset{{Topic: topic, Offset: offset}}}
	return f.CommitInTransaction(f.ctx, commit, producer, number)
}

func (f *fixture) unstable(request codec.FetchOffsetsRequest) []codec.UnstableOffset {
	request.Group = "g"
	reply, err := f.Offsets(f.ctx, request)
	require.NoError(f.t, err)
	return reply.Unstable
}

func TestPendingOffsetsOutliveARestart(t *testing.T) {
	f := newFixture(t)
	require.ErrorIs(t, f.hold(1, "missing", 5), errcode.UnknownTopic)
	require.NoError(t, f.hold(1, "t", 5))
	f.shutDown()
	f.start()
	require.Empty(t, f.offsets())
	require.Len(t, f.unstable(codec.FetchOffsetsRequest{Stable: true}), 1)
	require.Empty(t, f.unstable(codec.FetchOffsetsRequest{Stable: true, Topics: []string{"other"}}))
	require.Empty(t, f.unstable(codec.FetchOffsetsRequest{}))

	require.NoError(t, f.EndOffsets(f.ctx, "g", codec.Marker{Producer: producer, Number: 1, Commit: true}))
	require.Equal(t, []int64{5}, f.offsets())
	require.Empty(t, f.unstable(codec.FetchOffsetsRequest{Stable: true}))
}

func TestDroppingAnOrphanSparesTheNextTransaction(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.hold(1, "t", 5))
	orphan := f.Pending(f.ctx)[0]
	require.NoError(t, f.DropOrphan(f.ctx, orphan))
	require.Empty(t, f.Pending(f.ctx))
	require.NoError(t, f.hold(2, "t", 6))
	require.NoError(t, f.DropOrphan(f.ctx, orphan))
	require.Len(t, f.Pending(f.ctx), 1)
	require.Empty(t, f.offsets())
}

func TestTransactionsStoreNothingAtFeatureLevelOne(t *testing.T) {
	f := newFixture(t)
	f.faults.notUpgraded.Store(true)
	require.ErrorIs(t, f.hold(1, "t", 5), errcode.FeatureLevelTooLow)
	require.ErrorIs(t, f.EndOffsets(f.ctx, "g", codec.Marker{Producer: producer, Number: 1}), errcode.FeatureLevelTooLow)
}
