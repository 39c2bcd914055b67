package client_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/harness"
)

func TestAMemberThatIsExpelledAgainAndAgainTimesOutWithTheCause(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	produceValues(t, c, 0, "a")
	// So answers a coordinator that cannot store the join, and then has forgotten it.
	refusals := []error{errcode.Errorf(errcode.CoordinatorNotAvailable, "the disk is full"), errcode.UnknownMember}
	b.onRequest(codec.TypeJoinGroup, func([]byte) verdict {
		refusals[0], refusals[1] = refusals[1], refusals[0]
		return verdict{answer: codec.AppendStatus(nil, refusals[1])}
	})
	g := joinGroup(t, dialWithTimeout(t, b.Addr(), 2*time.Second), client.GroupConfig{})
	err := pollGroupError(t, g)
	require.ErrorIs(t, err, client.ErrTimeout)
	require.ErrorContains(t, err, "the disk is full")

	b.onRequest(codec.TypeJoinGroup, nil)
	require.Equal(t, "a", pollPastTimeouts(t, g))
}

func TestAGroupBelowMinISRTimesOutWithARemedyThatWorks(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{SessionTimeout: 2 * time.Second})
	survivor := cluster.Broker(1).Addr()
	c := dial(t, survivor)
	createTopic(t, c, client.TopicSpec{Name: "t", Replicas: 3})
	produceValues(t, c, 0, "a")
	_, err := c.DescribeGroup(testContext(t), "g") // Creates the offsets topic.
	require.ErrorIs(t, err, client.ErrUnknownGroup)
	await := func(holds func(client.Partition) bool) {
		eventually(t, func() bool {
			for _, name := range []string{"t", "__consumer_offsets"} {
				topic, err := c.Topic(testContext(t), name)
				require.NoError(t, err)
				for _, p := range topic.Partitions {
					if !holds(p) {
						return false
					}
				}
			}
			return true
		})
	}
	await(func(p client.Partition) bool { return len(p.ISR) == 3 })
	cluster.Broker(2).Kill()
	cluster.Broker(3).Kill()
	await(func(p client.Partition) bool { return p.Leader == 1 && len(p.ISR) == 1 })
	require.Equal(t, []string{"a"}, storedValues(t, c, 0), "reads outside a group go on")

	g := joinGroup(t, dialWithTimeout(t, survivor, 2*time.Second), client.GroupConfig{})
	eventually(t, func() bool { // On a slow machine, an earlier step may time out first.
		err := pollGroupError(t, g)
		require.ErrorIs(t, err, client.ErrTimeout)
		return strings.Contains(err.Error(), "1 of 3 replicas in sync and min-isr is 2; bring a broker back, or run: echolog topic alter __consumer_offsets --set min-isr=1")
	})
	_, err = c.AlterTopic(testContext(t), "__consumer_offsets", client.TopicChange{Settings: map[string]string{"min-isr": "1"}})
	require.NoError(t, err)
	require.Equal(t, "a", pollPastTimeouts(t, g))
}

func pollPastTimeouts(t *testing.T, g *client.GroupConsumer) string {
	for ctx := testContext(t); ; {
		records, err := g.Poll(ctx, 1)
		if len(records) > 0 {
			return string(records[0].Value)
		}
		if !errors.Is(err, client.ErrTimeout) {
			require.NoError(t, err)
		}
	}
}
