package compat

import (
	"context"
	"hash/crc32"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// Each step has every new record read exactly once, by as many members as there are.
func TestALiveGroupMovesToTheConsumerProtocolAndBack(t *testing.T) {
	c := connect(t, harness.NewCluster(t, harness.ClusterOptions{Flags: []string{"--consumer-heartbeat-interval=200ms"}}))
	for _, assignor := range []client.Assignor{client.Range, client.CooperativeSticky} {
		c.run(string(assignor), func(c *cluster) {
			g := &mixedGroup{cluster: c, name: c.createTopic(4, nil), assignor: assignor, seen: readers{read: make(map[string][]string)}}
			stopNative := g.startNative()
			g.expectProtocol("classic", 1)
			stopNative()
			stopKcat := g.startKcat()
			g.expectProtocol("classic", 1)
			stopFirst := g.startConsumer("first")
			g.expectProtocol("consumer", 2)
			stopKcat()
			stopSecond := g.startConsumer("second")
			g.expectProtocol("consumer", 2)
			if assignor == client.CooperativeSticky {
				g.loseCoordinator()
			}
			stopFirst()
			stopNative = g.startNative()
			g.expectProtocol("consumer", 2)
			stopSecond()
			g.expectProtocol("classic", 1)
			stopNative()
		})
	}
}

// startConsumer starts a member of the consumer protocol, which subscribes by a regular expression.
func (g *mixedGroup) startConsumer(name string) (stop func()) {
	franz := g.franz(kgo.ConsumerGroup(g.name), kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+g.name+"$"), kgo.ServerSideBalancer(),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			if len(lost) > 0 {
				g.t.Errorf("%s lost %v", name, lost)
			}
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, franz *kgo.Client, _ map[string][]int32) {
			if err := franz.CommitUncommittedOffsets(g.ctx); err != nil {
				g.t.Errorf("%s could not commit: %v", name, err)
			}
		}))
	stopPolling := g.background(func(ctx context.Context) {
		for ctx.Err() == nil {
			franz.PollFetches(ctx).EachRecord(func(record *kgo.Record) { g.seen.note(name, record.Value) })
		}
	})
	return sync.OnceFunc(func() {
		stopPolling()
		franz.Close()
	})
}

func (g *mixedGroup) expectProtocol(protocol string, members int) {
	g.until(func() bool {
		group, err := g.native.DescribeGroup(g.ctx, g.name)
		return err == nil && group.Protocol == protocol && len(group.Members) == members
	})
	g.expectReaders(members)
}

// loseCoordinator requires that the group goes on under another, with no rebalance.
func (g *mixedGroup) loseCoordinator() {
	before, err := g.native.DescribeGroup(g.ctx, g.name)
	require.NoError(g.t, err)
	var coordinator int32
	g.until(func() bool {
		offsets, err := g.native.Topic(g.ctx, "__consumer_offsets")
		require.NoError(g.t, err)
		partition := offsets.Partitions[crc32.ChecksumIEEE([]byte(g.name))%uint32(len(offsets.Partitions))]
		coordinator = partition.Leader
		return len(partition.ISR) == 3 && slices.Contains(partition.ISR, coordinator)
	})
	g.Broker(coordinator).Kill()
	g.expectReaders(len(before.Members))
	after, err := g.native.DescribeGroup(g.ctx, g.name)
	require.NoError(g.t, err)
	require.Equal(g.t, before.Generation, after.Generation)
	require.Equal(g.t, before.Members, after.Members)
}
