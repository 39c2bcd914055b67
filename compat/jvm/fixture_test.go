package jvm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

const (
	// patience bounds each wait. It allows for a machine that runs many JVMs at once.
	patience = 3 * time.Minute
	// partitions gives each broker one to lead.
	partitions = 3
)

// cluster is three brokers and the programs that one test runs against them.
type cluster struct {
	*harness.Cluster
	*observer

	native   *client.Client
	programs []*program
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	c := &cluster{Cluster: harness.NewCluster(t, harness.ClusterOptions{})}
	c.observer = c.observe(t, c.Addrs())
	var err error
	c.native, err = client.Dial(t.Context(), client.Config{Brokers: c.Addrs()})
	require.NoError(t, err)
	t.Cleanup(c.native.Close)
	return c
}

// BrokerList also serves a cluster that is Apache Kafka.
func (c *cluster) BrokerList() string { return strings.Join(c.addrs, ",") }

// until waits for check to return nil. It gives up once a program has ended by itself.
func (c *cluster) until(check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		for _, p := range c.programs {
			require.False(c.t, p.died(), "%s ended while the test waited: %v", p.name, err)
		}
		require.True(c.t, time.Now().Before(deadline), "after %v: %v", patience, err)
		time.Sleep(pause)
	}
}

// expect is a check for until.
func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// describe gives up soon, since the broker that it asks may be the one that was killed.
func (c *cluster) describe(topic string) ([]client.Partition, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
	defer cancel()
	described, err := c.native.DescribeTopic(ctx, topic)
	if err != nil {
		return nil, err
	}
	for _, p := range described.Partitions {
		if p.Err != nil {
			return nil, p.Err
		}
	}
	return described.Partitions, nil
}

// awaitPartition returns the first description of a partition for which holds is true.
func (c *cluster) awaitPartition(topic string, index int32, what string, holds func(client.Partition) bool) (found client.Partition) {
	c.t.Helper()
	c.until(func() error {
		described, err := c.describe(topic)
		if err != nil {
			return err
		}
		found = described[index]
		return expect(holds(found), "%s-%d is not %s: %+v", topic, index, what, found)
	})
	return found
}

// settle waits until no leader is about to move: every replica is in sync, and the preferred ones lead.
func (c *cluster) settle() {
	c.t.Helper()
	c.until(func() error {
		topics, err := c.native.Topics(c.t.Context())
		for _, topic := range topics {
			for _, p := range topic.Partitions {
				if p.Leader != p.Replicas[0] || len(p.ISR) < len(p.Replicas) {
					return fmt.Errorf("%s has not settled: %+v", topic.Name, p)
				}
			}
		}
		return err
	})
}

// killLeader is kill -9 for the leader of a topic's first partition. See killWriter.
func (c *cluster) killLeader(topic string) int32 {
	c.t.Helper()
	return c.killWriter(topic, func(client.Partition) bool { return true })
}

// killWriter kills the leader of the first partition that fits, while records are being
// written to it. It returns that broker once a new leader has committed further records.
func (c *cluster) killWriter(topic string, fits func(client.Partition) bool) int32 {
	c.t.Helper()
	var victim, earlier client.Partition
	c.until(func() error {
		c.settle()
		described, err := c.describe(topic)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(described, fits)
		if at < 0 {
			return fmt.Errorf("no partition of %s has the leader to kill: %+v", topic, described)
		}
		earlier, victim = victim, described[at]
		sameTerm := victim.Partition == earlier.Partition && victim.Leader == earlier.Leader && victim.LeaderEpoch == earlier.LeaderEpoch
		return expect(sameTerm && victim.HighWatermark > earlier.HighWatermark, "nothing is written to %s: %+v", topic, victim)
	})
	c.Broker(victim.Leader).Kill()
	c.t.Logf("killed broker %d, which led %s-%d at offset %d", victim.Leader, topic, victim.Partition, victim.HighWatermark)

	successor := c.awaitPartition(topic, victim.Partition, "led by another broker", func(p client.Partition) bool {
		return p.Leader != victim.Leader
	})
	c.awaitPartition(topic, victim.Partition, "written to after the kill", func(p client.Partition) bool {
		return p.HighWatermark > successor.EndOffset
	})
	return victim.Leader
}

// killCoordinator kills a group's coordinator, which also leads a part of the topic that
// the group reads. It returns that broker once the group has committed through another.
func (c *cluster) killCoordinator(group, topic string) int32 {
	c.t.Helper()
	c.awaitCommitPast(group, topic, 0)
	killed := c.killWriter(topic, func(p client.Partition) bool {
		found := c.admin.FindGroupCoordinators(c.t.Context(), group)[group]
		return found.Err == nil && found.NodeID == p.Leader
	})
	c.awaitCommitPast(group, topic, sum(c.ends(topic)))
	return killed
}

func (c *cluster) revive(broker int32) {
	c.t.Helper()
	require.NoError(c.t, c.Broker(broker).Start(c.t.Context()))
}

// awaitBrokers waits until all brokers are back in every ISR.
func (c *cluster) awaitBrokers() {
	c.t.Helper()
	c.until(func() error {
		status, err := c.native.Cluster(c.t.Context())
		if err != nil {
			return err
		}
		return expect(status.Healthy() && len(status.Brokers) == len(c.Brokers), "the cluster is not whole: %+v", status)
	})
}
