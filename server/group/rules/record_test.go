package rules

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"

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
func storedSample(t testing.TB) (records []Record) {
	text, err := os.ReadFile("testdata/records-v1.txt")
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

func TestStoredSampleIsStillReadAndWritten(t *testing.T) {
	w := newWorld(t)
	w.log = storedSample(t)
	require.Equal(t, w.log, sampleLog(t))
	w.failOver()
	require.Equal(t, []codec.GroupDescription{{Group: "g", State: "Stable", Generation: 2, ProtocolType: "consumer", Protocol: "range"}}, w.shard.List())
	require.Equal(t, codec.MemberDescription{MemberID: "a-1", InstanceID: "a", ClientID: "c", Metadata: []byte("for range"), Assignment: []byte("a-1")}, w.describe().Members[0])
	require.Equal(t, codec.GroupOffset{Topic: "orders", TopicID: ordersID, Partition: 1, Offset: 1 << 40, LeaderEpoch: 5, Metadata: "note"}, w.shard.Offsets("g")[1])
}

func TestRecordsOfANewerBrokerOrCutShortAreRefused(t *testing.T) {
	require.ErrorIs(t, NewShard().Restore(Record{Key: appendNumber(nil, 3)}), feature.ErrNewer)
	for _, record := range storedSample(t) {
		require.ErrorIs(t, NewShard().Restore(Record{record.Key, appendNumber(nil, 100)}), feature.ErrNewer)
		for size := range len(record.Value) {
			require.Error(t, NewShard().Restore(Record{record.Key, record.Value[:size]}))
		}
		for size := range len(record.Key) {
			require.Error(t, NewShard().Restore(Record{record.Key[:size], record.Value}))
		}
	}
}

// Whatever is restored must be a state on which the rules can run, and which they can store again.
func FuzzRestore(f *testing.F) {
	for _, record := range storedSample(f) {
		f.Add(record.Key, record.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := newWorld(t)
		if w.log = []Record{{bytes.Clone(key), value}}; NewShard().Restore(w.log[0]) != nil {
			return
		}
		w.failOver()
		for _, g := range w.shard.List() {
			w.send(joinOf(codec.GroupMember{Group: g.Group}))
		}
		w.pass(2 * rebalance)
		w.restored()
	})
}
