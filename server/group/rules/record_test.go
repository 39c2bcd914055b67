package rules

import (
	"bytes"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// sampleLog is the history that testdata/records-v1.txt was written by.
func sampleLog(t testing.TB) []Record {
	w := newWorld(t)
	member := w.form(static("a"), newcomer)[0]
	commit := commitOf(member, 7, 1<<40)
	commit.Sequence, commit.Offsets[1].LeaderEpoch, commit.Offsets[1].Metadata = 3, 5, "note"
	require.NoError(t, w.do(commit))
	require.NoError(t, w.do(commitOf(codec.GroupMember{Group: "gone", Generation: codec.NoGeneration}, 1)))
	require.NoError(t, w.do(Delete{Group: "gone"}))
	return w.log
}

// storedSample reads lines of a key and, unless it is a tombstone, a value.
func storedSample(t testing.TB, name string) (records []Record) {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		var parts [2][]byte
		for i, field := range strings.Fields(line) {
			parts[i], err = hex.DecodeString(field)
			require.NoError(t, err)
		}
		records = append(records, Record{parts[0], parts[1]})
	}
	return records
}

func storedSamples(t testing.TB) []Record {
	return slices.Concat(storedSample(t, "records-v1.txt"), storedSample(t, "records-level2.txt"), storedSample(t, "records-transactions.txt"))
}

// levelTwoLog is the history that testdata/records-level2.txt was written by.
func levelTwoLog(t testing.TB) []Record {
	w := newWorld(t)
	old := w.classicReader(static("old"))
	commit := commitOf(old, 7)
	commit.RetentionMillis = 1000
	require.NoError(t, w.do(commit))
	w.joinReader("gone").leave(codec.LeaveEpoch)
	w.joinReader("a", asInstance("new"), func(e *ConsumerHeartbeat) { e.RackID, e.Regex, e.Assignor = new("rack"), new("o.*"), new("range") })
	w.send(classicJoin(old, 0, 1, 2, 3))
	return w.log
}

func TestStoredConsumerGroupIsStillReadAndWritten(t *testing.T) {
	w := newWorld(t)
	w.log = storedSample(t, "records-level2.txt")
	require.Equal(t, w.log, levelTwoLog(t))
	w.failOver()
	group, err := w.shard.DescribeConsumers("g")
	require.NoError(t, err)
	orders := func(partitions ...int32) []codec.TopicPartitions {
		return []codec.TopicPartitions{{TopicID: ordersID, Topic: "orders", Partitions: partitions}}
	}
	require.Equal(t, codec.ConsumerGroupDescription{State: "Reconciling", Assignor: "range", Epoch: 3, AssignmentEpoch: 3, Members: []codec.ConsumerDescription{
		{MemberID: "a", InstanceID: "new", RackID: "rack", MemberEpoch: 3, Topics: []string{"orders"}, Regex: "o.*", Assignment: orders()[:0], Target: orders(0, 1)},
		{MemberID: "old-1", InstanceID: "old", ClientID: "c", MemberEpoch: 2, Classic: true, Topics: []string{"orders"}, Assignment: orders(0, 1, 2, 3), Target: orders(2, 3)},
	}}, group)
	require.Equal(t, time.Second, w.shard.groups["g"].offsets[partition{"orders", 0}].retention)
}

func TestStoredSampleIsStillReadAndWritten(t *testing.T) {
	w := newWorld(t)
	w.log = storedSample(t, "records-v1.txt")
	require.Equal(t, w.log, sampleLog(t))
	w.failOver()
	require.Equal(t, []codec.GroupDescription{{Group: "g", State: "Stable", Generation: 2, ProtocolType: "consumer", Protocol: "range"}}, w.shard.List())
	require.Equal(t, codec.MemberDescription{MemberID: "a-1", InstanceID: "a", ClientID: "c", Metadata: []byte("for range"), Assignment: []byte("a-1")}, w.describe().Members[0])
	require.Equal(t, codec.GroupOffset{Topic: "orders", TopicID: ordersID, Partition: 1, Offset: 1 << 40, LeaderEpoch: 5, Metadata: "note"}, w.shard.Offsets("g")[1])
}

// transactionLog is the history that testdata/records-transactions.txt was written by.
func transactionLog(t testing.TB) []Record {
	w := newWorld(t)
	w.txn(1<<40, 1).hold(1).commit()
	commit := commitOf(newcomer, 7, 8)
	commit.Offsets[1].LeaderEpoch, commit.Offsets[1].Metadata = 5, "note"
	require.NoError(t, w.do(w.txn(1<<40, 2).holding(commit)))
	require.NoError(t, w.do(commitOf(newcomer, 2)))
	return w.log
}

func TestStoredTransactionIsStillReadAndWritten(t *testing.T) {
	w := newWorld(t)
	w.log = storedSample(t, "records-transactions.txt")
	require.Equal(t, w.log, transactionLog(t))
	w.failOver()
	require.Error(t, w.txn(1<<40, 1).holdAs(newcomer, 9))
	w.txn(1<<40, 2).commit()
	require.Equal(t, []codec.GroupOffset{
		{Topic: "orders", TopicID: ordersID, Offset: 2}, {Topic: "orders", TopicID: ordersID, Partition: 1, Offset: 8, LeaderEpoch: 5, Metadata: "note"},
	}, w.shard.Offsets("g"))
}

func restoreAlone(record Record) error { return NewShard(testConfig).Restore(record, time.Time{}) }

func TestRecordsOfANewerBrokerOrCutShortAreRefused(t *testing.T) {
	require.ErrorIs(t, restoreAlone(Record{Key: appendNumber(nil, kindEnding+1)}), feature.ErrNewer)
	for _, record := range storedSamples(t) {
		require.ErrorIs(t, restoreAlone(Record{record.Key, appendNumber(nil, 100)}), feature.ErrNewer)
		for size := range len(record.Value) {
			require.Error(t, restoreAlone(Record{record.Key, record.Value[:size]}))
		}
		for size := range len(record.Key) {
			require.Error(t, restoreAlone(Record{record.Key[:size], record.Value}))
		}
	}
}

// Whatever is restored must be a state on which the rules can run, and which they can store again.
func FuzzRestore(f *testing.F) {
	for _, record := range storedSamples(f) {
		f.Add(record.Key, record.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := newWorld(t)
		if w.log = []Record{{bytes.Clone(key), value}}; restoreAlone(w.log[0]) != nil {
			return
		}
		w.failOver()
		for _, g := range w.shard.List() {
			w.send(classicJoin(codec.GroupMember{Group: g.Group}))
			join := (&reader{id: "a"}).joinRequest()
			join.Group = g.Group
			w.send(join)
		}
		for _, p := range w.shard.Pending() {
			w.send(EndOffsets{Group: p.Group, Marker: codec.Marker{Producer: p.Producer, Number: p.Number, Commit: true}})
		}
		w.send(ExpireOffsets(time.Hour))
		w.pass(2 * rebalance)
		w.restored()
	})
}
