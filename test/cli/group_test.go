package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

type groupDescription struct {
	Members    []struct{ ID string }
	Partitions []struct{ Partition, Committed, End, Lag int }
}

func (s shell) describeGroup(name string) groupDescription {
	return parseJSON[groupDescription](s.t, s.ok("group describe --json", name))
}

func TestRepeatedCountReturnsEachRecordOnce(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events --partitions 4")
	// One batch in each of three partitions, and the fourth is empty.
	for partition := range 3 {
		sh.feed(numbered(partition*50, partition*50+50), fmt.Sprint("produce events --compression lz4 --partition ", partition))
	}
	var all string
	for _, want := range []int{17, 17, 17, 17, 17, 17, 17, 17, 14, 0} {
		got := sh.ok("consume events --group g --count 17")
		require.Equal(t, want, strings.Count(got, "\n"))
		all += got
		if strings.Count(all, "\n") == 51 {
			require.NoError(t, sh.broker.Restart(sh.context()))
		}
	}
	require.Equal(t, slices.Sorted(strings.Lines(numbered(0, 150))), slices.Sorted(strings.Lines(all)))
}

func TestGroupCommitsOnlyWhatItWrote(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed(numbered(0, 200_000), "produce events")
	require.Equal(t, numbered(0, 5), sh.ok("consume events --group g --until 5"))
	require.Equal(t, numbered(5, 8), sh.ok("consume events --group g --from end --count 3"), "a commit beats --from")

	member := sh.start("consume events --group g")
	require.Equal(t, "8\n", member.readLine())
	require.NoError(t, member.output.Close())
	member.requireExit(0)
	described := sh.describeGroup("g")
	require.Empty(t, described.Members, "a closed pipe does not keep it from leaving")
	require.Less(t, described.Partitions[0].Committed, 50_000, "no more than a pipe holds")
}

func TestGroupFromEndMissesNothingAfterItsFirstRun(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed("old", "produce events")
	require.Empty(t, sh.ok("consume events --group g --from end"))
	sh.feed("new", "produce events")
	require.Equal(t, "new\n", sh.ok("consume events --group g --from end"))
}

func TestGroupNeverRestsPastTheEnd(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed(numbered(0, 10), "produce events")
	sh.refused(1, "ends at 10, before 500", "", "consume events --group g --from 500")
	require.JSONEq(t, "[]", sh.ok("group list --json"))

	// A recovery that loses records leaves such a commit behind.
	sh.ok("consume events --group g")
	request := codec.CommitOffsetsRequest{
		GroupMember: codec.GroupMember{Group: "g", Generation: codec.NoGeneration}, Offsets: []codec.GroupOffset{{Topic: "events", Offset: 500}},
	}
	require.NoError(t, dialRaw(t, sh.broker.Addr()).call(codec.TypeCommitOffsets, codec.AppendJSON(nil, request)))
	require.Contains(t, sh.run("", "consume events --group g").Stderr, "offset 500 is past the end; going on from 10")
	sh.feed(numbered(10, 13), "produce events")
	require.Equal(t, numbered(10, 13), sh.ok("consume events --group g"))
	require.Empty(t, sh.ok("consume events --group g --until 5"))
	require.Equal(t, 13, sh.describeGroup("g").Partitions[0].Committed)
}

func TestGroupAdministration(t *testing.T) {
	sh := newShell(t)
	require.JSONEq(t, "[]", sh.ok("group list --json"))
	sh.ok("topic create events")
	sh.feed(numbered(0, 10), "produce events")
	sh.ok("consume events --group workers --count 4")
	require.Contains(t, sh.ok("group list"), "workers")
	require.Regexp(t, `(?m)^events +0 +4 +10 +6 `, sh.ok("group describe workers"))

	require.Regexp(t, `events +0 +4 +8\n`, sh.ok("group reset workers --topic events --to -2 --dry-run"))
	sh.refused(1, "out of range", "", "group reset workers --topic events --to 11")
	sh.refused(1, "no partition 3", "", "group reset workers --topic events --to start --partition 3")
	sh.refused(1, "unknown topic", "", "group reset workers --topic missing --to start")
	require.Equal(t, 4, sh.describeGroup("workers").Partitions[0].Committed)
	sh.ok("group reset workers --topic events --to 9")

	member := sh.start("consume events --group workers --follow")
	require.Equal(t, "9\n", member.readLine())
	require.Len(t, sh.describeGroup("workers").Members, 1)
	sh.refused(1, "member", "", "group reset workers --topic events --to start")
	sh.refused(1, "member", "", "group delete workers")
	// The second member gets no partition, or one with nothing left, and still exits.
	require.Empty(t, sh.ok("consume events --group workers"))
	member.signal(syscall.SIGTERM)
	member.requireExit(0)
	require.Equal(t, 10, sh.describeGroup("workers").Partitions[0].Committed)

	sh.ok("group delete workers")
	sh.refused(1, "unknown group", "", "group describe workers")
	require.Equal(t, numbered(0, 10), sh.ok("consume events --group workers"))
}

func TestGroupReportsRecordsThatItMissed(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed(numbered(0, 10), "produce events")
	sh.ok("consume events --group g --count 2")
	sh.ok("topic trim events --before 7")
	require.Equal(t, 3, sh.describeGroup("g").Partitions[0].Lag)
	result := sh.run("", "consume events --group g")
	require.Equal(t, numbered(7, 10), result.Stdout)
	require.Contains(t, result.Stderr, "offsets 2 to 6")

	sh.ok("topic delete events")
	sh.ok("topic create events")
	sh.feed(numbered(0, 20), "produce events")
	require.Equal(t, numbered(0, 20), sh.ok("consume events --group g"))
}

func TestBadCommitsMoveNoOffset(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed(numbered(0, 10), "produce events")
	for _, name := range []string{"", "\x1b[2J", strings.Repeat("g", 1000)} {
		sh.refused(1, "invalid group", "", "consume events --group", name)
	}
	sh.ok("consume events --group g --count 4")
	commit := func(member codec.GroupMember, partition int32) error {
		request := codec.CommitOffsetsRequest{GroupMember: member, Offsets: []codec.GroupOffset{
			{Topic: "events", Offset: 1}, {Topic: "events", Partition: partition, Offset: 1},
		}}
		return dialRaw(t, sh.broker.Addr()).call(codec.TypeCommitOffsets, codec.AppendJSON(nil, request))
	}
	require.ErrorIs(t, commit(codec.GroupMember{Group: "g", Generation: -1}, 9), errcode.UnknownPartition)
	require.Equal(t, 4, sh.describeGroup("g").Partitions[0].Committed)

	member := sh.start("consume events --group g --follow")
	require.Equal(t, "4\n", member.readLine())
	stale := codec.GroupMember{Group: "g", MemberID: sh.describeGroup("g").Members[0].ID, Generation: 0}
	require.ErrorIs(t, commit(stale, 0), errcode.IllegalGeneration)
	require.GreaterOrEqual(t, sh.describeGroup("g").Partitions[0].Committed, 4)
}
