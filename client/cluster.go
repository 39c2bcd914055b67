package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// Cluster is how the cluster stands, as one broker sees it.
type Cluster struct {
	ID         string
	Controller int32
	// FeatureLevel says which formats and features the cluster uses.
	// PossibleFeatureLevel is higher if Upgrade would raise it now, and else the same.
	FeatureLevel, PossibleFeatureLevel int
	// Brokers lists the live brokers by id.
	Brokers []Broker
	// Topics and Partitions are counts, internal topics included.
	Topics, Partitions int
	// UnderReplicated partitions have a leader, and a replica that is not in sync.
	UnderReplicated []TopicPartition
	// Offline partitions have no live leader.
	Offline []TopicPartition
	// Damaged partitions have a replica with damage that is yet to be mended.
	Damaged []TopicPartition
	// Sick lists the live brokers that cannot do all of their work, by id.
	Sick []SickBroker
}

// Broker is a live broker, with the address at which this client reaches it.
type Broker struct {
	ID      int32
	Address string
}

// SickBroker is a live broker that is cut off from others, or whose disk hangs.
type SickBroker struct {
	ID int32
	// CutOffFrom are the brokers that it cannot reach, or that cannot reach it.
	CutOffFrom []int32
	DiskHung   bool
}

// Healthy reports whether there is a controller, no broker is sick, and every
// partition has a leader, a full ISR and no known damage.
func (s Cluster) Healthy() bool {
	return s.Controller != NoBroker && len(s.Sick)+len(s.UnderReplicated)+len(s.Offline)+len(s.Damaged) == 0
}

// Cluster returns the brokers, and the partitions that need attention. A broker
// that does not answer counts as dead, even while its session lasts.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	// The roll call comes first, so that the partitions are no older than its answers.
	silent, damaged, err := c.rollCall(ctx)
	if err != nil {
		return Cluster{}, err
	}
	reply, err := c.metadata(ctx, codec.MetadataRequest{AllTopics: true})
	if err != nil {
		return Cluster{}, err
	}
	cluster := Cluster{ID: reply.ClusterID, Controller: reply.Controller, Topics: len(reply.Topics)}
	cluster.FeatureLevel = int(feature.Stated(reply.FeatureLevel))
	cluster.PossibleFeatureLevel = max(cluster.FeatureLevel, int(reply.PossibleFeatureLevel))
	for _, broker := range reply.Brokers {
		cluster.Brokers = append(cluster.Brokers, Broker(broker))
	}
	for _, broker := range reply.Sick {
		cluster.Sick = append(cluster.Sick, SickBroker(broker))
	}
	// A dead broker stays in ISRs until the controller has written its death.
	addresses := addressesOf(reply.Brokers)
	dead := func(broker int32) bool { return addresses[broker] == "" || slices.Contains(silent, broker) }
	for _, topic := range reply.Topics {
		cluster.Partitions += len(topic.Partitions)
		for index, p := range topic.Partitions {
			partition := TopicPartition{topic.Name, int32(index)}
			if damaged[codec.PartitionID{Topic: topic.ID, Index: partition.Partition}] {
				cluster.Damaged = append(cluster.Damaged, partition)
			}
			if dead(p.Leader) {
				cluster.Offline = append(cluster.Offline, partition)
			} else if len(p.ISR) < len(p.Replicas) || slices.ContainsFunc(p.ISR, dead) {
				cluster.UnderReplicated = append(cluster.UnderReplicated, partition)
			}
		}
	}
	return cluster, nil
}

// rollCallTimeout is how long a broker has to show that it is alive.
const rollCallTimeout = 3 * time.Second

// rollCall returns the brokers that are registered and do not answer, and the
// partitions of which the others have a damaged replica.
func (c *Client) rollCall(ctx context.Context) (silent []int32, damaged map[codec.PartitionID]bool, err error) {
	registered, err := c.metadata(ctx, codec.MetadataRequest{})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rollCallTimeout)
	defer cancel()
	replies, failures := make([]codec.MetadataReply, len(registered.Brokers)), make([]error, len(registered.Brokers))
	var calls sync.WaitGroup
	for i, broker := range registered.Brokers {
		calls.Go(func() {
			replies[i], failures[i] = call[codec.MetadataReply](ctx, c, broker.Address, codec.TypeMetadata, codec.MetadataRequest{Damage: true})
		})
	}
	calls.Wait()
	damaged = make(map[codec.PartitionID]bool)
	for i, broker := range registered.Brokers {
		if failures[i] != nil {
			silent = append(silent, broker.ID)
		}
		for _, id := range replies[i].Damaged {
			damaged[id] = true
		}
	}
	return silent, damaged, nil
}
