package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// beginDraining has two as the preferred replica, and offsets 20 to 29 on the leader alone.
func beginDraining(t *testing.T) *story {
	s := begin(t, []int32{2, 1}, one, two)
	s.pull(two, 20, 3)
	s.pass(yieldDelay)
	s.write(30)
	s.pass(500 * time.Millisecond)
	require.False(t, s.Accepting())
	require.False(t, s.report().Resign)
	return s
}

func TestLeaderCommitsItsTailBeforeItYieldsToThePreferredReplica(t *testing.T) {
	s := beginDraining(t)
	s.pull(two, 30, epoch)
	require.False(t, s.report().Resign, "the tail is not yet checkpointed")
	s.confirm()
	require.True(t, s.report().Resign)
}

func TestLeaderStaysWhileItsTailDoesNotCommitAndYieldsLater(t *testing.T) {
	s := beginDraining(t)
	s.pass(drainTime + time.Second)
	for range 2 * (yieldDelay + time.Second) / time.Second {
		require.True(t, s.Accepting(), "the follower is known to trail")
		s.pass(500 * time.Millisecond)
	}

	s.pull(two, 30, epoch)
	s.confirm()
	s.pass(time.Second)
	require.True(t, s.report().Resign)
}

func TestLeaderDoesNotYieldToAPreferredReplicaThatIsUnfit(t *testing.T) {
	s := begin(t, []int32{2, 1}, one, two)
	s.pull(two, 20, 3)
	s.confirm()
	for second := range 9 {
		s.Step(Tick{Now: s.now.Add(time.Duration(second) * time.Second), PreferredUnfit: true})
	}
	require.True(t, s.Accepting())
}

func TestLeaderThatMustLeaveCommitsWithoutAFollowerThatStandsStill(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two, three)
	s.write(30)
	s.pull(two, 20, 3)
	s.pull(three, 30, epoch)
	s.Step(HandOver{Now: s.now})
	s.pass(drainTime + time.Second)
	require.Equal(t, []codec.Member{one, three}, s.report().ProposedISR)
	s.confirm()
	require.False(t, s.report().Resign)
	s.confirm()
	require.True(t, s.report().Resign)
	require.EqualValues(t, 30, s.Committed().Offset)
}

func TestLeaderThatMustLeaveNeverResignsOverATailThatCannotCommit(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.write(30)
	for range 8 {
		s.Step(HandOver{Now: s.now})
		s.pass(time.Second)
		require.False(t, s.Accepting() || s.report().Resign)
		require.Empty(t, s.report().ProposedISR, "the ISR would be below min-isr")
	}
}

// A full disk says so only once.
func TestHandOverThatFailedIsTriedAgain(t *testing.T) {
	s := begin(t, []int32{1, 2}, one, two)
	s.write(30)
	s.Step(HandOver{Now: s.now})
	s.pass(2*drainTime + time.Second)
	require.True(t, s.Accepting())

	s.pull(two, 30, epoch)
	s.confirm()
	s.pass(yieldDelay + time.Second)
	require.True(t, s.report().Resign)
}

func TestLeaderDoesNotYieldToAPreferredReplicaThatHasOnlyJustJoined(t *testing.T) {
	s := begin(t, []int32{2, 1}, one, two)
	s.pull(two, 20, 3)
	s.confirm()
	s.pass(yieldDelay)
	require.True(t, s.Accepting())
	s.pass(time.Second)
	require.True(t, s.report().Resign)
}
