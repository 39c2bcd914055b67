package replica

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
)

func numbered(offset int) string {
	return fmt.Sprintf("record %04d %s", offset, strings.Repeat("x", 90))
}

// commitMany commits one batch for each offset, and lets the tail cache expire.
func (n *node) commitMany(count int, followers ...*node) codec.Checkpoint {
	for offset := range count {
		n.produce(codec.AcksAll, numbered(offset))
		n.drain()
	}
	for _, follower := range followers {
		follower.pullFrom(n)
	}
	n.checkpoint()
	n.pass(2 * time.Second)
	for _, follower := range followers {
		follower.pullFrom(n)
	}
	return n.leader.Committed()
}

// find returns where a value lies on the disk, or no name.
func (n *node) find(value string) (name string, position int64) {
	for _, name := range n.disk.Files("/data/topics") {
		file, err := n.disk.Open(name)
		require.NoError(n.t, err)
		data := make([]byte, 1<<12)
		count, _ := file.ReadAt(data, 0)
		require.NoError(n.t, file.Close())
		if at := bytes.Index(data[:count], []byte(value)); at >= 0 {
			return name, int64(at)
		}
	}
	return "", 0
}

func (n *node) flip(offset int) { require.NoError(n.t, n.disk.Flip(n.find(numbered(offset)))) }

func (n *node) scrub(others ...*node) {
	require.NoError(n.t, n.Scrub(asking(others...), func(int) error { return nil }))
}

// beside moves the writer, and whatever else is given, until a call has returned.
func (n *node) beside(call func(), others ...func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	for {
		select {
		case <-done:
			n.drain()
			return
		case <-time.After(time.Millisecond):
			n.drain()
			for _, move := range others {
				move()
			}
		}
	}
}

func asking(sources ...*node) AskRange {
	return func(broker int32, query codec.RangeQuery) (codec.RangeCopy, error) {
		for _, source := range sources {
			if source.member.ID == broker {
				return source.CopyRange(query)
			}
		}
		return codec.RangeCopy{}, ErrBrokerDown
	}
}

func (n *node) mendFrom(sources ...*node) {
	require.True(n.t, n.mendDue, "the replica did not ask to be mended")
	n.beside(func() { n.Mend(n.t.Context(), asking(sources...)) })
}

func (n *node) requireServes(from, until int) {
	n.t.Helper()
	for offset := from; offset < until; offset++ {
		text, err := n.read(int64(offset))
		require.NoError(n.t, err)
		require.Contains(n.t, text, numbered(offset))
	}
}

func TestOneFlipMakesAReplicaDropNothingThatFollows(t *testing.T) {
	a, b := pair(t)
	checkpoint := a.commitMany(100, b)
	a.flip(1)
	_, err := a.read(1)
	require.ErrorIs(t, err, errcode.StorageFailure)
	require.ErrorContains(t, err, "being mended")

	electAt(1, checkpoint, b, a)
	b.pass(2 * time.Second)
	a.pullFrom(b)
	require.EqualValues(t, 100, a.Status().EndOffset)

	// The other disk dies, and the damaged replica leads.
	answer := a.answerProbe(checkpoint)
	require.True(t, answer.Holds && answer.Reluctant)
	electAt(2, checkpoint, a, b)
	a.requireServes(0, 1)
	a.requireServes(2, 100)
	ack := a.produce(codec.AcksLeader, "more")
	a.drain()
	require.Equal(t, outcome{true, 100, nil}, *ack)
}

func TestEIOIsDamage(t *testing.T) {
	a, b := pair(t)
	a.commitMany(20, b)
	require.NoError(t, a.disk.SpoilSector(a.find(numbered(0))))
	_, err := a.read(0)
	require.ErrorContains(t, err, "input/output error")
	require.True(t, a.Status().Faulty)

	a.mendFrom(b)
	a.requireServes(0, 20)
	require.False(t, a.Status().Faulty || a.asksForElection())
	require.Equal(t, RepairCounts{HolesFound: 1, OffsetsMended: 3}, a.host.RepairCounts())
}

func TestLeaderThatCannotPatchMakesWay(t *testing.T) {
	a, b := pair(t)
	checkpoint := a.commitMany(20, b)
	a.flip(3)
	a.scrub()
	a.disk.SetCapacity(a.disk.UsedBytes())
	a.mendFrom(b)
	require.True(t, a.asksForElection())
	require.True(t, a.answerProbe(checkpoint).Reluctant)
}

func TestLeaderStaysIfNoReplicaHasMore(t *testing.T) {
	a, b := pair(t)
	a.commitMany(20, b)
	a.flip(3)
	b.flip(3)
	a.scrub()
	a.mendFrom(b)
	require.False(t, a.asksForElection())
	_, err := a.read(3)
	require.ErrorContains(t, err, "topic recover orders --partition 0")
	a.requireServes(4, 20)
}

func TestNewDiskCatchesUpPastTheLeadersHole(t *testing.T) {
	a, b, c := newNode(t, 1, false), newNode(t, 2, false), newNode(t, 3, false)
	elect(0, a, b, c)
	checkpoint := a.commitMany(30, b, c)
	a.flip(5)
	b.flip(15)
	c = newNode(t, 3, false)
	electAt(1, checkpoint, a, b, c)
	c.pullFrom(a)
	require.EqualValues(t, 5, c.Status().EndOffset)

	a.mendFrom(b, c)
	require.True(t, a.leader.AnswerDue(3), "the follower would wait out its patience")
	c.pullFrom(a)
	b.scrub()
	b.mendFrom(c)
	require.Equal(t, a.storedBytes(), b.storedBytes())
	require.Equal(t, a.storedBytes(), c.storedBytes())
}

func TestDamagedTailIsNeitherAcknowledgedNorLed(t *testing.T) {
	a, b := pair(t)
	checkpoint := a.commitMany(2, b)
	ack := a.produce(codec.AcksAll, numbered(2))
	a.produce(codec.AcksAll, numbered(3))
	a.drain()
	b.pullFrom(a)
	b.flip(2)
	b.scrub()
	pull, _ := b.TakePull(1)
	require.EqualValues(t, 2, pull.SyncedOffset)

	a.flip(2)
	a.scrub()
	require.True(t, a.asksForElection())
	electAt(1, checkpoint, a, b)
	require.ErrorIs(t, ack.err, errcode.NotLeader)
	require.EqualValues(t, 2, a.Status().EndOffset)
	a.produce(codec.AcksAll, "new")
	a.drain()
	b.pullFrom(a)
	require.False(t, a.Status().Faulty)
	require.Equal(t, a.storedBytes(), b.storedBytes())
}

func TestCutThatRunsIntoUnseenDamageKeepsWhatFollowsIt(t *testing.T) {
	a, b := pair(t)
	checkpoint := a.commitMany(3, b)
	a.produce(codec.AcksAll, "tail")
	a.drain()
	a.flip(0)
	b.flip(2)
	electAt(1, checkpoint, b, a)
	a.pullFrom(b)
	require.EqualValues(t, 3, a.Status().EndOffset)

	b.scrub()
	b.mendFrom(a)
	a.pass(0)
	a.mendFrom(b)
	require.Equal(t, b.storedBytes(), a.storedBytes())
}

func TestReplicaThatDoubtsItsHistoryMendsBeforeItLeads(t *testing.T) {
	a, b := pair(t)
	electAt(1, a.commitMany(1, b), a, b)
	for offset := 1; offset < 3; offset++ {
		a.produce(codec.AcksAll, numbered(offset))
	}
	a.drain()
	b.pullFrom(a)
	a.checkpoint()
	checkpoint := a.leader.Committed()
	require.NoError(t, a.log.Sync()) // Or the journal would mend it.
	a.pass(time.Minute)              // The synced position reaches the disk.
	a.flip(1)
	a.restart()
	electAt(2, checkpoint, a, b)
	require.True(t, a.asksForElection())
	require.Contains(t, a.answerProbe(checkpoint).Fault, "leader epoch")

	a.mendFrom(b)
	require.True(t, a.answerProbe(checkpoint).Holds)
}

func TestSingleBrokerLosesOnlyTheHole(t *testing.T) {
	n := single(t)
	n.commitMany(20)
	n.flip(3)
	_, err := n.read(3)
	require.ErrorContains(t, err, "all other offsets can be read")
	n.requireServes(4, 20)
	require.False(t, n.asksForElection())

	var result codec.ProbeResult
	n.beside(func() { result, err = n.Recover(t.Context(), codec.Probe{Salvage: codec.GiveUpApply}, asking()) })
	require.NoError(t, err)
	require.Equal(t, []codec.OffsetRange{{From: 3, Until: 4}}, result.Lost)
	require.False(t, n.Status().Faulty)
}

func TestRecoveryGivesUpOnlyWhatNoReplicaHas(t *testing.T) {
	a, b := pair(t)
	a.commitMany(20, b)
	for _, offset := range []int{3, 4, 15} {
		a.flip(offset)
	}
	b.flip(4)
	giveUp := func(ask AskRange) (result codec.ProbeResult) {
		a.beside(func() { result, _ = a.Recover(t.Context(), codec.Probe{Salvage: codec.GiveUpApply}, ask) })
		return result
	}
	silent := giveUp(func(int32, codec.RangeQuery) (codec.RangeCopy, error) { return codec.RangeCopy{}, errcode.TimedOut })
	require.True(t, silent.Unsure)
	require.Empty(t, silent.Lost)

	require.Equal(t, []codec.OffsetRange{{From: 4, Until: 5}}, giveUp(asking(b)).Lost)
	b.mendFrom(a)
	require.Equal(t, a.storedBytes(), b.storedBytes())
}

func TestFollowerOfAReleasedLeaderBorrowsTheHoleByPulling(t *testing.T) {
	a, b := pair(t)
	a.commitMany(30, b)
	b.flip(3)
	b.flip(20)
	b.scrub()
	released := func(int32, codec.RangeQuery) (codec.RangeCopy, error) { return codec.RangeCopy{}, ErrNoRanges }
	b.beside(func() { b.Mend(t.Context(), released) }, func() {
		b.pullFrom(a)
		require.EqualValues(t, 30, b.log.EndOffset())
	})
	require.False(t, b.Status().Faulty)
	require.Equal(t, a.storedBytes(), b.storedBytes())
}

func TestReleasedFollowerIsNotToldToCutWhatTheLeaderLacks(t *testing.T) {
	a, b := pair(t)
	a.commitMany(30, b)
	a.flip(20)
	a.scrub()
	// It has found damage at offset 3, and would cut its log there on any answer.
	pull, _ := b.TakePull(1)
	pull.Round, pull.From.Offset = pull.Round+1, 3
	a.PullFrom(codec.PeerVersionFirst, pull)
	require.False(t, a.leader.AnswerDue(2))
	a.PullFrom(codec.PeerVersionRanges, pull)
	require.True(t, a.leader.AnswerDue(2))
}

func TestScrubTellsOfAFollowerThatDiffers(t *testing.T) {
	a, b := pair(t)
	checkpoint := a.commitMany(5, b)
	a.scrub(b)
	require.Empty(t, a.Status().Warnings)

	// Two leaders of one epoch are what no rule allows.
	for _, n := range []*node{a, b} {
		electAt(1, checkpoint, n)
		n.produce(codec.AcksLeader, fmt.Sprint("written by ", n.member.ID))
		n.drain()
	}
	electAt(2, codec.Checkpoint{Offset: 6, Epoch: 1}, a, b)
	a.scrub(b)
	require.Equal(t, 1, a.Status().DifferingFollowers)
	require.Contains(t, a.Status().Warnings[0], "brokers 1 and 2 have different records at the committed offset 5")

	b = newNode(t, 2, false)
	b.member.Epoch++
	electAt(2, codec.Checkpoint{Offset: 6, Epoch: 1}, a, b)
	b.pullFrom(a)
	a.scrub(b)
	require.Zero(t, a.Status().DifferingFollowers)
}

func TestFollowerIsNotRestartedWhileItMayHaveTheLeadersHole(t *testing.T) {
	log := rules.Log{StartOffset: 5, EndOffset: 100, Holes: []codec.OffsetRange{{From: 2, Until: 4}, {From: 20, Until: 30}}}
	for end, endangered := range map[int64]bool{10: false, 20: false, 21: true, 50: true} {
		require.Equal(t, endangered, log.Endangers(&codec.Pull{From: codec.LogEnd{Offset: end}}, true, false), end)
	}
}
