package group

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/group/rules"
)

var consumerJoin = codec.ConsumerHeartbeatRequest{Group: "g", MemberID: "a", RebalanceTimeoutMillis: 60_000, Topics: []string{"t"}, Owned: []codec.TopicPartitions{}}

func TestAConsumerKeepsItsEpochThroughARestartAndFollowsItsTopic(t *testing.T) {
	f := newFixture(t)
	joined, err := f.ConsumerHeartbeat(f.ctx, consumerJoin)
	require.NoError(t, err)
	f.shutDown()
	f.start()
	heartbeat := consumerJoin
	heartbeat.MemberEpoch, heartbeat.Owned = joined.MemberEpoch, joined.Assignment
	beat := func() (reply codec.ConsumerHeartbeatReply) {
		f.eventually(func() error {
			reply, err = f.ConsumerHeartbeat(f.ctx, heartbeat)
			return err
		})
		return reply
	}
	require.Equal(t, joined, beat())

	f.faults.deserted.Store(true)
	require.Equal(t, joined, beat(), "a steady member needs no write")
	_, err = f.ConsumerHeartbeat(f.ctx, consumerJoin)
	require.ErrorContains(t, err, "min-isr")
	f.faults.deserted.Store(false)

	_, err = f.faults.AlterTopic(f.ctx, codec.AlterTopicRequest{Name: "t", Partitions: 3})
	require.NoError(t, err)
	require.Equal(t, []int32{0, 1, 2}, beat().Assignment[0].Partitions)
}

func TestLevelOneStoresNothingNew(t *testing.T) {
	f := newFixture(t)
	f.faults.notUpgraded.Store(true)
	_, err := f.ConsumerHeartbeat(f.ctx, consumerJoin)
	require.ErrorIs(t, err, errcode.FeatureLevelTooLow)

	_, err = f.Commit(f.ctx, codec.CommitOffsetsRequest{GroupMember: outsider, RetentionMillis: time.Hour.Milliseconds(), Offsets: []codec.GroupOffset{{Topic: "t"}}})
	require.NoError(t, err)
	s, err := f.shardOf(f.ctx, "g")
	require.NoError(t, err)
	reply, err := send(f.ctx, s, rules.ExpireOffsets(0))
	require.NoError(t, err)
	require.Len(t, reply.Expired, 1, "the commit's own retention was stored")
}

func TestAnOffsetsAgeIsThatOfItsRecord(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.commit(outsider, 7))
	f.shutDown()
	f.config.OffsetsRetention = time.Hour
	f.start()
	f.offsets()
	f.expire(f.ctx)
	require.Equal(t, []int64{7}, f.offsets())

	f.shutDown()
	f.config.OffsetsRetention = time.Nanosecond
	f.start()
	require.Eventually(t, func() bool { return f.ExpiredOffsets() == 1 }, testTimeout, time.Millisecond)
	require.Empty(t, f.offsets())
}

func TestAFillingShardWarnsOnceAnHour(t *testing.T) {
	for _, filling := range []rules.Usage{{Groups: rules.MaxGroups * 3 / 4}, {Bytes: rules.MaxShardBytes * 3 / 4}} {
		var logged bytes.Buffer
		m, now := meter{logger: slog.New(slog.NewTextHandler(&logged, nil))}, time.Now()
		m.note(now, rules.Usage{Groups: filling.Groups - 1, Bytes: filling.Bytes - 1})
		require.Empty(t, logged.String())
		for minute := range 61 {
			m.note(now.Add(time.Duration(minute)*time.Minute), filling)
		}
		require.Equal(t, 2, strings.Count(logged.String(), "used_percent=75"))
	}
}
