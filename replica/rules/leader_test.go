package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta/tree"
)

var (
	one   = codec.Member{ID: 1, Epoch: 11}
	two   = codec.Member{ID: 2, Epoch: 12}
	three = codec.Member{ID: 3, Epoch: 13}
)

const (
	epoch  = 5
	maxLag = 10 * time.Second
)

// story is broker one leading epoch 5, with min-isr 2. It inherits 10 records
// of epoch 1 and 10 of epoch 3, of which 15 are committed.
type story struct {
	*testing.T
	*Leader
	now      time.Time
	sequence int64
}

func begin(t *testing.T, replicas []int32, isr ...codec.Member) *story {
	s := &story{T: t, now: time.Unix(1000, 0)}
	state := tree.PartitionState{Replicas: replicas, Leader: one, LeaderEpoch: epoch, ISR: isr, ISRVersion: 1, Elected: codec.Checkpoint{Offset: 15, Epoch: 3}}
	log := Log{EndOffset: 20, Epochs: storage.Epochs{{Epoch: 1, Offset: 0}, {Epoch: 3, Offset: 10}}}
	s.Leader = NewLeader(Term{State: state, MinISR: 2, MaxLag: maxLag}, log, s.now)
	return s
}

func (s *story) write(endOffset int64) {
	s.Step(Appending{})
	s.Step(Written{End: codec.LogEnd{Offset: endOffset, Epoch: epoch}})
	s.Step(Synced{Offset: endOffset})
}

func (s *story) pull(from codec.Member, offset int64, lastEpoch int32) Effects {
	s.sequence++
	return s.Step(PullArrived{Now: s.now, Pull: codec.Pull{
		Follower: from, Sequence: s.sequence, Round: s.sequence, From: codec.LogEnd{Offset: offset, Epoch: lastEpoch}, SyncedOffset: offset,
	}})
}

func (s *story) pass(d time.Duration) (effects Effects) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.now = s.now.Add(500 * time.Millisecond)
		effects |= s.Step(Tick{Now: s.now})
	}
	return effects
}

func (s *story) report() codec.Report {
	report, _ := s.Report()
	return report
}

// confirm is the controller granting all that is asked.
func (s *story) confirm() Effects {
	report := s.report()
	confirmation := codec.Confirmation{LeaderEpoch: epoch, Checkpoint: report.Watermark}
	if report.ProposedISR != nil {
		confirmation.ISR, confirmation.ISRVersion = report.ProposedISR, report.ISRVersion+1
	}
	return s.Step(Confirmed{Confirmation: confirmation})
}

func TestCommitWaitsForTheISRAndThenTheCheckpoint(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two, three)
	s.write(30)
	s.pull(two, 30, epoch)
	require.EqualValues(t, 15, s.report().Watermark.Offset, "three has not been heard")

	require.True(t, s.pull(three, 25, epoch).Has(SendReport))
	require.Equal(t, codec.Checkpoint{Offset: 25, Epoch: epoch}, s.report().Watermark)
	require.EqualValues(t, 15, s.Committed().Offset)

	require.True(t, s.confirm().Has(Commit))
	require.EqualValues(t, 25, s.Committed().Offset)
}

func TestWatermarkWaitsForTheLeadersOwnSync(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.Step(Written{End: codec.LogEnd{Offset: 30, Epoch: epoch}})
	s.pull(two, 30, epoch)
	require.Equal(t, codec.Checkpoint{Offset: 20, Epoch: 3}, s.report().Watermark)
}

func TestLongerLogOfAnOlderEpochIsNoAck(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.write(30)
	require.True(t, s.pull(two, 40, 3).Has(SendAnswers))
	require.EqualValues(t, 15, s.report().Watermark.Offset)

	_, answer, _ := s.Answer(2)
	require.Equal(t, codec.Cut, answer.Verdict)
	require.Equal(t, codec.LogEnd{Offset: 20, Epoch: 3}, answer.At)
}

func TestEpochThatTheLeaderNeverSawIsCutWhole(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	log := Log{EndOffset: 12, Epochs: storage.Epochs{{Epoch: 1, Offset: 0}, {Epoch: 2, Offset: 8}}}
	s.pull(two, 12, 2)
	_, answer, _ := s.Answer(2)
	require.EqualValues(t, 8, log.CutOffset(answer.At))
}

func TestHoldingTakesTheEpochAndNotOnlyTheLength(t *testing.T) {
	log := Log{EndOffset: 40, Epochs: storage.Epochs{{Epoch: 1, Offset: 0}}}
	require.True(t, log.Holds(codec.Checkpoint{Offset: 40, Epoch: 1}))
	require.False(t, log.Holds(codec.Checkpoint{Offset: 41, Epoch: 1}))
	require.False(t, log.Holds(codec.Checkpoint{Offset: 15, Epoch: 3}))
}

func TestUnconfirmedWatermarkRepeatsWhileIdle(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.pull(two, 20, 3)
	require.True(t, s.pass(time.Second).Has(SendReport))
	s.confirm()
	require.False(t, s.pass(time.Minute).Has(SendReport))
}

func TestLateAndForeignConfirmationsChangeNothing(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.pull(two, 20, 3)
	s.Step(Confirmed{codec.Confirmation{LeaderEpoch: epoch - 1, Checkpoint: codec.Checkpoint{Offset: 20, Epoch: 3}}})
	require.EqualValues(t, 15, s.Committed().Offset)
	s.confirm()
	s.Step(Confirmed{codec.Confirmation{LeaderEpoch: epoch, Checkpoint: codec.Checkpoint{Offset: 16, Epoch: 3}}})
	require.EqualValues(t, 20, s.Committed().Offset)
}

func TestFollowerIsNotAdmittedBeforeTheEpochsStart(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two)
	s.pull(three, 17, 3)
	require.Nil(t, s.report().ProposedISR)
	s.pull(three, 20, 3)
	require.Equal(t, []codec.Member{one, two, three}, s.report().ProposedISR)
}

func TestWatermarkWaitsForOldAndNewMembersWhileAChangeIsInFlight(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two)
	s.pull(three, 20, 3)
	s.write(30)
	s.pull(two, 30, epoch)
	require.EqualValues(t, 20, s.report().Watermark.Offset, "three is proposed")

	s.confirm()
	s.pass(maxLag + time.Second)
	require.Equal(t, []codec.Member{one, two}, s.report().ProposedISR)
	require.EqualValues(t, 20, s.report().Watermark.Offset, "three is not out yet")

	s.confirm()
	require.EqualValues(t, 30, s.report().Watermark.Offset)
}

func TestStuckFollowerThatPullsWhileItIsRemovedStaysOut(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two, three)
	s.pull(three, 20, 3)
	s.write(30)
	s.pull(two, 30, epoch)
	s.pass(maxLag + time.Second)
	require.Equal(t, []codec.Member{one, two}, s.report().ProposedISR)

	s.pull(three, 20, 3) // It has the watermark only because it holds that back.
	s.confirm()
	require.Nil(t, s.report().ProposedISR)
	require.EqualValues(t, 30, s.report().Watermark.Offset)
}

func TestWatermarkStandsStillBelowMinISR(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one)
	s.write(30)
	require.EqualValues(t, 15, s.report().Watermark.Offset)
}

func TestRestartedBrokerDoesNotAckForItsFormerSelf(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.write(30)
	s.pull(codec.Member{ID: 2, Epoch: 99}, 30, epoch)
	s.pull(two, 30, epoch)
	require.EqualValues(t, 15, s.report().Watermark.Offset)
	require.Nil(t, s.report().ProposedISR)
}

func TestFollowerThatKeepsUpStaysThoughItNeverReachesTheEnd(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.write(30)
	for end := int64(40); end < 1000; end += 10 {
		s.write(end)
		s.pull(two, end-10, epoch)
		s.pass(time.Second)
		require.Nil(t, s.report().ProposedISR)
	}
}

func TestFollowerThatAdvancesButTrailsByMaxLagIsRemoved(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.write(30)
	s.pull(two, 20, 3)
	s.pass(maxLag - time.Second)
	s.write(40)
	s.pull(two, 30, epoch)
	require.Nil(t, s.report().ProposedISR)
	s.pass(2 * time.Second)
	require.Equal(t, []codec.Member{one}, s.report().ProposedISR)
}

func TestIdlePullIsAnsweredOnceByAHeartbeat(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	require.False(t, s.pull(two, 20, 3).Has(SendAnswers))
	require.True(t, s.pass(maxLag/heartbeatsPerLag).Has(SendAnswers))
	_, _, due := s.Answer(2)
	require.True(t, due)
	require.False(t, s.AnswerDue(2))

	require.False(t, s.pull(two, 20, 3).Has(SendAnswers), "pulls and answers would chase each other")
	require.False(t, s.pass(time.Second).Has(SendAnswers))
}

func TestLeaderWithNoSuccessorStays(t *testing.T) {
	s := begin(t, []int32{1, 2}, one)
	s.Step(HandOver{Now: s.now})
	require.True(t, s.Accepting())
}

func TestTombstonesStayWhileAReplicaIsAwayOrHasTheirValues(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two)
	s.pull(two, 20, 3)
	s.confirm()
	require.Zero(t, s.PurgeOffset())
	s.pull(three, 20, 3)
	s.confirm()
	require.Zero(t, s.PurgeOffset(), "the followers still have the values")
	for member, cleanedOffset := range map[codec.Member]int64{two: 20, three: 12} {
		s.Step(PullArrived{Pull: codec.Pull{Follower: member, Sequence: 100, From: at20, SyncedOffset: 20, CleanedOffset: cleanedOffset}})
	}
	require.EqualValues(t, 12, s.PurgeOffset())
}

func TestFollowerRestartsWhereTheLogOrItsTombstonesAreGone(t *testing.T) {
	at := func(offset, copyMark int64) *codec.Pull {
		return &codec.Pull{From: codec.LogEnd{Offset: offset}, CopyMark: copyMark}
	}
	require.True(t, MustRestart(at(5, 0), 10, 0))
	require.False(t, MustRestart(at(10, 0), 10, 0))
	require.True(t, MustRestart(at(20, 0), 10, 50))
	require.True(t, MustRestart(at(20, 40), 10, 50))
	require.False(t, MustRestart(at(20, 50), 10, 50))
	require.False(t, MustRestart(at(50, 0), 10, 50))
}

func TestFollowerCountsAsCaughtUpAtItsPullThoughTheLogGrowsBeforeTheTick(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two, three)
	s.write(21)
	for end := s.now.Add(2 * maxLag); s.now.Before(end); {
		s.pull(two, s.EndOffset(), epoch)
		s.pull(three, s.EndOffset(), epoch)
		caughtUpAt := s.now
		s.write(s.EndOffset() + 1)
		s.pass(time.Second)
		require.Equal(t, caughtUpAt, s.follower(two.ID).caughtUpAt)
	}
	require.Nil(t, s.report().ProposedISR)
}
