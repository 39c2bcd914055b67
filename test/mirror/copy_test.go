package mirror

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/echolog/echolog/test/harness"
)

func startSingle(t *testing.T) (*harness.Broker, *Side) {
	t.Helper()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	return broker, NewSide(t, []string{broker.Addr()})
}

func (s *Side) copyFrom(source *Side, flags ...string) harness.Result {
	s.t.Helper()
	return s.Run("mirror --from "+source.Brokers(), flags...)
}

func (s *Side) requireCopy(source *Side, topics ...string) {
	s.t.Helper()
	for _, topic := range topics {
		require.Equal(s.t, source.Read(topic), s.Read(topic), topic)
	}
}

func TestACopyKeepsOffsetsTimesSettingsAndGroups(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	broker, target := startSingle(t)
	source.Create("orders", 4, "retention.ms=123456789", "compression.type=zstd")
	source.Create("stamped", 1, "message.timestamp.type=LogAppendTime")
	source.Create("other", 1)
	source.Mix("orders", 0)
	source.Produce("orders", 1, "a", "b", "c", "", "e=")
	source.Trim("orders", 1, 2) // Within a batch.
	source.Produce("orders", 2, "a", "b")
	source.Trim("orders", 2, 2) // All of it.
	source.Produce("stamped", 0, "a", "b")
	open := source.Transactor("open")
	source.ProduceWith(open, "orders", 1, "late")
	source.Produce("orders", 1, "behind the open one")
	source.Commit("billing", "orders", 7, 3)
	source.Commit("hasty", "orders", 0, 7)

	result := target.copyFrom(source, "--topic", "o[r]*", "--topic", "st(amp|ump)ed")
	target.requireCopy(source, "orders", "stamped")
	orders := target.Read("orders")
	require.Len(t, orders[0].Records, 30)
	require.Greater(t, orders[0].End, orders[0].Records[29].Offset+1, "the partition should end in a gap")
	require.Equal(t, []Log{{Start: 2, End: 2}, {}}, orders[2:])
	require.True(t, target.Read("stamped")[0].Records[0].AppendTimed)
	require.NotContains(t, target.Run("consume orders --uncommitted").Stdout, "aborted")
	require.NotContains(t, target.Run("topic list").Stdout, "other")
	require.Equal(t, "123456789 zstd", target.Config("orders", "retention.ms")+" "+target.Config("orders", "compression.type"))
	require.Contains(t, result.Stderr, "without effect here: compression.type")
	require.Equal(t, []string{"0:7:kept", "1:3:kept"}, target.Committed("billing"))
	require.Equal(t, []string{"0:0:kept", "1:5:kept"}, target.Committed("hasty"), "an offset must not be ahead of the records")
	require.Regexp(t, `billing +ready\nhasty +behind`, result.Stdout)

	source.End(open, kgo.TryCommit)
	source.AwaitStable("orders", 1)
	require.NoError(t, broker.Restart(t.Context()))
	target.copyFrom(source, "--exclude", "other")
	target.requireCopy(source, "orders")
	require.Equal(t, []string{"0:0:kept", "1:7:kept"}, target.Committed("hasty"))
	require.Contains(t, target.copyFrom(source, "--exclude", "other").Stderr, "copied 0 records")
	checkReaders(t, source, target, "orders")

	// The source's producers left nothing behind that could confuse the target's.
	moved := target.Transactor("orders-first")
	target.ProduceWith(moved, "orders", 0, "moved")
	target.End(moved, kgo.TryCommit)
	target.AwaitStable("orders", 0)
	require.Equal(t, orders[0].End, target.Read("orders")[0].Records[30].Offset)
	require.NoError(t, broker.Terminate(t.Context()))
	verified, err := harness.Run(t.Context(), "", "log", "verify", broker.DataDir())
	require.NoError(t, err)
	require.Zero(t, verified.ExitCode, verified.Stderr)
}

// checkReaders reads across the gaps of partition 0: natively, by time, in a group, and as an old Kafka client.
func checkReaders(t *testing.T, source, target *Side, topic string) {
	t.Helper()
	log := source.Read(topic)[0]
	var want, native, old []int64
	for _, record := range log.Records {
		want = append(want, record.Offset)
		wantFound, err := source.Offset(topic, 0, record.TimeMillis)
		require.NoError(t, err)
		found, err := target.Offset(topic, 0, record.TimeMillis)
		require.NoError(t, err)
		require.GreaterOrEqual(t, found, wantFound) // The source may name an aborted record.
		require.LessOrEqual(t, found, record.Offset)
	}
	for line := range strings.Lines(target.Run("consume --json --partition 0 " + topic).Stdout) {
		var record struct{ Offset int64 }
		require.NoError(t, json.Unmarshal([]byte(line), &record))
		native = append(native, record.Offset)
	}
	require.Equal(t, want, native)

	client := target.Client(kgo.MaxVersions(kversion.V2_1_0()), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
	for len(old) < len(want) {
		fetches := client.PollFetches(target.ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { old = append(old, record.Offset) })
	}
	require.Equal(t, want, old)

	target.Run("consume --group reader " + topic)
	require.Contains(t, target.Committed("reader"), fmt.Sprintf("0:%d:", log.End), "a group that has read all has no lag")
}

func TestAMirrorFollowsNewTopicsPartitionsSettingsAndTrims(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	_, target := startSingle(t)
	metrics := harness.NewAddr(t)
	mirror := target.Follow(source, "--metrics-listen", metrics)
	source.Create("orders", 1, "retention.bytes=1000000")
	source.Produce("orders", 0, "a", "b", "c")
	target.AwaitEnds(source, "orders")

	source.Run("topic alter orders --partitions 2 --set cleanup=compact,delete --reset retention-bytes")
	producer := source.Client()
	source.ProduceWith(producer, "orders", 1, "k=v")
	source.Trim("orders", 0, 1)
	target.AwaitEnds(source, "orders")
	target.Await(func() error {
		got := fmt.Sprint(target.Config("orders", "cleanup.policy"), " ", target.Config("orders", "retention.bytes"), " ", target.Read("orders")[0].Start)
		return Expect(got == "compact,delete -1 1", "policy, retention and start are %s", got)
	})
	target.requireCopy(source, "orders")

	// What retention takes while the mirror is held up is reported.
	require.NoError(t, mirror.Pause())
	for range 2 { // A fetch that was waiting may take the first.
		source.ProduceWith(producer, "orders", 1, "k=missed")
	}
	source.Trim("orders", 1, 3)
	require.NoError(t, mirror.Resume())
	target.AwaitEnds(source, "orders")
	require.Contains(t, mirror.Log(), "to 2 before they were copied")
	target.Await(func() error {
		text, err := harness.Get(t.Context(), "http://"+metrics+"/metrics")
		return Expect(strings.Contains(text, `echolog_mirror_lag_offsets{partition="1",topic="orders"} 0`) &&
			!strings.Contains(text, `echolog_mirror_missed_offsets_total{topic="orders"} 0`), "%v: %s", err, text)
	})
	require.NoError(t, mirror.Terminate(t.Context()))
	require.Contains(t, target.Run("mirror status").Stdout, "ended")
}

func TestABusyGroupMovesOver(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	_, target := startSingle(t)
	target.Follow(source)
	MoveBusyGroup(source, target, "orders", "billing")
}

func TestNothingIsLostOrDoubledByAKill(t *testing.T) {
	t.Parallel()
	const partitions = 2
	sourceBroker, source := startSingle(t)
	targetBroker, target := startSingle(t)
	source.Create("orders", partitions, "segment.bytes=16384")
	feed, mirror := source.Feed("orders", partitions, 0), target.Follow(source)
	// Each kill meets a mirror that is copying.
	awaitCopying := func() {
		t.Helper()
		var first int64
		target.Await(func() error {
			end, err := target.Offset("orders", 0, -1)
			if err == nil && first == 0 {
				first = end
			}
			return Expect(err == nil && end > first, "the copy stands at %d: %v", end, err)
		})
	}
	for range 2 {
		awaitCopying()
		mirror.Kill()
		mirror = target.Follow(source)
		awaitCopying()
		require.NoError(t, targetBroker.Restart(t.Context()))
		awaitCopying()
		require.NoError(t, sourceBroker.Restart(t.Context()))
	}
	// Two runs at once take turns, and double nothing either.
	target.Follow(source)
	awaitCopying()
	target.copyFrom(source)
	sent := feed.Stop()
	target.AwaitEnds(source, "orders")
	target.requireCopy(source, "orders")
	require.Len(t, target.Read("orders")[0].Records, int(sent/partitions))
	require.True(t, mirror.Running())
}

func TestMemoryIsBoundedWhileTheTargetHangs(t *testing.T) {
	t.Parallel()
	const recordBytes, records, replyBytes = 500 << 10, 40, 4 << 20
	_, source := startSingle(t)
	broker, target := startSingle(t)
	source.Create("big", 4)
	source.Produce("big", 0, "first")
	metrics := harness.NewAddr(t)
	target.Follow(source, "--memory", "1MiB", "--metrics-listen", metrics)
	target.AwaitEnds(source, "big")
	require.NoError(t, broker.Pause())
	client := source.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range int32(records) {
		source.ProduceWith(client, "big", i%4, strings.Repeat("x", recordBytes))
	}
	var text string
	target.Await(func() (err error) {
		text, err = harness.Get(t.Context(), "http://"+metrics+"/metrics")
		return Expect(strings.Count(text, `topic="big"} 10`) == 4, "the lag is not yet true: %v: %s", err, text)
	})
	var heldBytes float64
	_, err := fmt.Sscan(text[strings.LastIndex(text, "\necholog_mirror_held_bytes "):], new(string), &heldBytes)
	require.NoError(t, err)
	require.LessOrEqual(t, heldBytes, float64(1<<20+replyBytes))
	require.NoError(t, broker.Resume())
	target.AwaitEnds(source, "big")
}
