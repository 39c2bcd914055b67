package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

func TestASmallClusterGetsInternalTopicsAsSafeAsItsOthers(t *testing.T) {
	for name, c := range map[string]struct {
		brokers, topicReplicas int32
		dead                   []int32
		// replicas is 0 for a refusal.
		replicas int
		minISR   int32
	}{
		"just founded":                 {brokers: 1, topicReplicas: 1, replicas: 1, minISR: 1},
		"founded, and joined by one":   {brokers: 2, topicReplicas: 1, replicas: 2, minISR: 1},
		"a pair":                       {brokers: 2, topicReplicas: 2, replicas: 2, minISR: 2},
		"a pair with one down":         {brokers: 2, topicReplicas: 2, dead: []int32{2}},
		"three":                        {brokers: 3, topicReplicas: 1, replicas: 3, minISR: 2},
		"three with one down":          {brokers: 3, topicReplicas: 1, dead: []int32{3}},
		"new, and perhaps not all yet": {brokers: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, c.brokers)
			if c.topicReplicas > 0 {
				s.create("orders", c.brokers, c.topicReplicas)
			}
			s.kill(c.dead...)
			s.wait(time.Minute)
			for _, topic := range []string{naming.OffsetsTopic, naming.TransactionsTopic} {
				_, err := s.ask(s.creation(topic, 1, 0))
				if c.replicas == 0 {
					require.ErrorIs(t, err, errcode.InvalidReplicas)
					continue
				}
				require.NoError(t, err)
				require.Len(t, s.topic(topic).Partitions[0].Wanted(), c.replicas)
				require.Equal(t, c.minISR, s.topic(topic).Settings.MinISR)
			}
		})
	}
}

func TestAnInternalTopicStillGrowsAfterACopyToADeadBrokerIsCancelled(t *testing.T) {
	s := newStory(t, 1)
	s.create(naming.OffsetsTopic, 1, 1)
	s.start(2, replicaLog{})
	s.drain()
	s.kill(2)
	require.ErrorContains(t, s.forget(2, true), "--cancel")
	require.NoError(t, s.tryMoves(0, codec.PartitionMove{Topic: naming.OffsetsTopic, Cancel: true}))
	require.NoError(t, s.forget(2, false))
	s.start(3, replicaLog{})
	s.drain()
	require.Equal(t, []int32{1, 3}, s.topic(naming.OffsetsTopic).Partitions[0].Replicas)
}

// Broker 4 is a holder in the place of broker 2, so a cancel waits for that one just as the move does.
func TestForgettingNamesTheWayOutOfAMoveThatWaitsForTheDead(t *testing.T) {
	s := withSpares(t)
	s.move(1, 2, 4)
	s.kill(2)
	s.drain()
	s.catchUp(4)
	s.cancel()
	s.wait(time.Minute)
	require.NotNil(t, s.state().Move)
	require.ErrorContains(t, s.forget(2, true), "echolog cluster drain 2")
	s.move(1, 3, 4)
	s.wait(time.Minute)
	s.requireSettled(1, 3, 4)
	require.NoError(t, s.forget(2, false))
}
