package rules

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const retention = time.Hour

// expireAfter also fails over, since no age may depend on what one coordinator remembers.
func (w *world) expireAfter(d time.Duration) []Expiry {
	w.now = w.now.Add(d)
	w.failOver()
	return w.reply(w.send(ExpireOffsets(retention))).Expired
}

// Each returns a function that makes the member leave.
var subscribers = map[string]func(*world) (leave func()){
	"classic": func(w *world) func() {
		member := w.classicReader(newcomer)
		return func() { require.NoError(w.t, w.do(Leave(member))) }
	},
	"by name": func(w *world) func() {
		r := w.joinReader("a")
		return func() { r.leave(codec.LeaveEpoch) }
	},
	"by regex": func(w *world) func() {
		r := w.joinReader("a", func(e *ConsumerHeartbeat) { e.Topics, e.Regex = nil, new("o.*s") })
		return func() { r.leave(codec.LeaveEpoch) }
	},
}

// commitBoth commits in orders, and in a topic that nobody subscribes to.
func (w *world) commitBoth() {
	commit := commitOf(newcomer, 7)
	commit.Offsets = append(commit.Offsets, codec.GroupOffset{Topic: "other", TopicID: codec.TopicID{2}, Offset: 8})
	require.NoError(w.t, w.do(commit))
}

func TestOffsetsThatAreReadExpireOnlyARetentionAfterTheLastMemberWent(t *testing.T) {
	for name, subscribe := range subscribers {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commitBoth()
			leave := subscribe(w)
			require.Empty(t, w.expireAfter(retention-1))
			require.Equal(t, []Expiry{{"g", 1}}, w.expireAfter(1))
			require.Empty(t, w.expireAfter(10*retention))
			leave()
			require.Empty(t, w.reply(w.send(ExpireOffsets(retention))).Expired)
			require.Empty(t, w.expireAfter(retention-1))
			require.Equal(t, []int64{7}, w.offsets())
			require.Equal(t, []Expiry{{"g", 1}}, w.expireAfter(1))
			require.Zero(t, w.shard.Usage())
			require.Zero(t, w.restored().Usage())
		})
	}
}

func TestACommitFromOutsideStartsItsOwnRetention(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.do(commitOf(newcomer, 1, 2)))
	require.NoError(t, w.do(Leave(w.classicReader(newcomer))))
	w.expireAfter(retention / 2)
	require.NoError(t, w.do(commitOf(newcomer, 3)))
	w.expireAfter(retention / 2)
	require.Equal(t, []int64{3}, w.offsets())

	commit := commitOf(newcomer, 4)
	commit.RetentionMillis = math.MaxInt64
	require.NoError(t, w.do(commit))
	require.Empty(t, w.expireAfter(1000*retention))
}

func TestOffsetsStayWhileSubscriptionsAreUnknown(t *testing.T) {
	connect := classicJoin(newcomer)
	connect.ProtocolType = "connect"
	for name, join := range map[string]Join{"unreadable": joinOf(newcomer), "not a consumer": connect} {
		w := newWorld(t)
		w.commitBoth()
		require.NoError(t, w.do(Sync{GroupMember: w.joined(newcomer, w.send(join))}))
		require.Empty(t, w.expireAfter(retention), name)
		err := w.do(DeleteOffsets{Group: "g", Partitions: map[string][]int32{"other": {0}}})
		require.Equal(t, join.ProtocolType == "connect", errcode.Of(err) == errcode.GroupNotEmpty, name)
		require.Len(t, w.offsets(), 2, name)
	}
}

func TestOnlyOffsetsThatNobodyReadsAreDeleted(t *testing.T) {
	for name, subscribe := range subscribers {
		w := newWorld(t)
		w.commitBoth()
		subscribe(w)
		reply := w.reply(w.send(DeleteOffsets{Group: "g", Partitions: map[string][]int32{"orders": {0}, "other": {0, 1}}}))
		require.Equal(t, map[string]bool{"orders": true}, reply.Deleted.Subscribed, name)
		w.failOver()
		require.Equal(t, []int64{7}, w.offsets(), name)
	}
}
