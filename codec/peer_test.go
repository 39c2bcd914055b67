package codec_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// FuzzPeerMessages checks that whatever parses is written back as it parses again.
func FuzzPeerMessages(f *testing.F) {
	id, member := codec.PartitionID{Topic: codec.TopicID{1}, Index: 2}, codec.Member{ID: 3, Epoch: 4}
	checkpoint, end := codec.Checkpoint{Offset: 5, Epoch: 6, StartOffset: 7}, codec.LogEnd{Offset: 8, Epoch: 9}
	pull := codec.Pull{Partition: id, Follower: member, LeaderEpoch: 10, Sequence: 11, Round: 12, From: end, SyncedOffset: 13, CopyMark: 14, CleanedOffset: 1, HasReaders: true}
	pulled := codec.Pulled{Partition: id, LeaderEpoch: 10, From: end, Verdict: codec.Restart, At: end, Committed: checkpoint, PurgedOffset: 15, Producers: []byte{1}, Batches: []byte{2}}
	reports := []codec.Report{{Partition: id, Leader: member, LeaderEpoch: 10, Watermark: checkpoint, ProposedISR: []codec.Member{member}, ISRVersion: 16, Resign: true}}
	confirmations := []codec.Confirmation{{Partition: id, LeaderEpoch: 10, Checkpoint: checkpoint, ISR: []codec.Member{member}, ISRVersion: 16}}
	copied := codec.RangeCopy{From: 17, Until: 18, CleanedOffset: 19, PurgedOffset: 20, Digest: 21, Batches: []byte{3}}

	checks := []func(*testing.T, []byte){
		peerMessage(f, pull, codec.ParsePull, func(m codec.Pull) []byte { return m.Append(nil) }),
		peerMessage(f, pulled, codec.ParsePulled, func(m codec.Pulled) []byte { return append(m.AppendHead(nil), m.Batches...) }),
		peerMessage(f, copied, codec.ParseRangeCopy, func(m codec.RangeCopy) []byte { return m.Append(nil) }),
		peerMessage(f, reports, codec.ParseReports, func(m []codec.Report) []byte { return codec.AppendReports(nil, m) }),
		peerMessage(f, confirmations, codec.ParseConfirmations, func(m []codec.Confirmation) []byte { return codec.AppendConfirmations(nil, m) }),
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, check := range checks {
			check(t, body)
		}
	})
}

func peerMessage[Message any](f *testing.F, sample Message, parse func([]byte) (Message, error), write func(Message) []byte) func(*testing.T, []byte) {
	roundTrip := func(t require.TestingT, message Message) {
		parsed, err := parse(write(message))
		require.NoError(t, err)
		require.Equal(t, message, parsed)
	}
	roundTrip(f, sample)
	f.Add(write(sample))
	return func(t *testing.T, body []byte) {
		if message, err := parse(body); err == nil {
			roundTrip(t, message)
		} else {
			require.ErrorIs(t, err, errcode.InvalidRequest)
		}
	}
}
