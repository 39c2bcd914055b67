package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

func (s *story) pullAndMayQuiesce(from codec.Member) {
	s.sequence++
	s.Step(PullArrived{Now: s.now, Pull: codec.Pull{
		Follower: from, Sequence: s.sequence, Round: s.sequence, From: at20, SyncedOffset: at20.Offset, MayQuiesce: true,
	}})
}

func (s *story) heartbeat(to codec.Member) codec.Verdict {
	s.pass(maxLag / heartbeatsPerLag)
	_, answer, due := s.Answer(to.ID)
	require.True(s, due)
	return answer.Verdict
}

func withQuiescedFollower(t *testing.T) *story {
	s := begin(t, []int32{1, 2}, one, two)
	s.pullAndMayQuiesce(two)
	s.confirm()
	require.Equal(t, codec.Quiesce, s.heartbeat(two))
	return s
}

func TestOnlyAFollowerInSyncWithNothingToLearnIsQuiesced(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two)
	s.pullAndMayQuiesce(two)
	require.Equal(t, codec.Extend, s.heartbeat(two), "the commit is yet to come")
	s.confirm()
	s.pullAndMayQuiesce(three)
	require.Equal(t, codec.Extend, s.heartbeat(three), "it is yet to join the ISR")
	require.False(t, s.Doze())
}

func TestAQuiescedFollowerGetsNoHeartbeatButAnyNewsAtOnce(t *testing.T) {
	s := withQuiescedFollower(t)
	require.Zero(t, s.pass(time.Hour))
	s.write(30)
	_, answer, due := s.Answer(two.ID)
	require.True(t, due)
	require.Equal(t, codec.Extend, answer.Verdict)
}

func TestAnAnswerToAQuiescedFollowerIsRepeatedUntilItPulls(t *testing.T) {
	s := withQuiescedFollower(t)
	s.write(30)
	for range 3 {
		_, _, due := s.Answer(two.ID)
		require.True(t, due)
		require.False(t, s.Doze())
		require.Zero(t, s.pass(maxLag/heartbeatsPerLag))
		require.Equal(t, SendAnswers, s.pass(time.Second))
	}
	s.pull(two, 30, epoch)
	require.False(t, s.AnswerDue(two.ID))
}

func TestTimeSpentDozingIsNoLag(t *testing.T) {
	s := withQuiescedFollower(t)
	require.True(t, s.Doze())
	s.now = s.now.Add(2 * maxLag)
	s.write(30)
	s.pass(maxLag)
	require.Nil(t, s.report().ProposedISR)
	s.pass(time.Second)
	require.Equal(t, []codec.Member{one}, s.report().ProposedISR)
}

func TestALeaderThatIsNotPreferredDoesNotDoze(t *testing.T) {
	s := begin(t, []int32{2, 1}, one, two)
	s.pullAndMayQuiesce(two)
	s.confirm()
	require.Equal(t, codec.Quiesce, s.heartbeat(two))
	require.False(t, s.Doze())
}

func TestAQuiescedFollowerPullsOnlySeldomOrOnceItIsOutOfSync(t *testing.T) {
	f := NewFollower(codec.PartitionID{}, two, epoch, at20, maxLag)
	now := time.Unix(1000, 0)
	f.Step(Quiesced{})
	require.Zero(t, f.Step(Tick{Now: now})|f.Step(Tick{Now: now.Add(quiescedPatience - time.Second)}))
	require.Equal(t, SendPull, f.Step(Tick{Now: now.Add(quiescedPatience)}))

	f.Step(Quiesced{})
	require.Zero(t, f.Step(Reassigned{State: tree.PartitionState{ISR: []codec.Member{one, two}}}))
	require.Equal(t, SendPull, f.Step(Reassigned{State: tree.PartitionState{ISR: []codec.Member{one}}}))

	f.Step(Quiesced{})
	f.Step(Tick{Now: now})
	require.True(t, f.Accept(&codec.Pulled{LeaderEpoch: epoch, From: at20}))
	require.Zero(t, f.Step(Tick{Now: now.Add(maxLag)}), "it is still writing that answer")
	require.Equal(t, SendPull, f.Step(Tick{Now: now.Add(2 * maxLag)}), "that write has failed")
}
