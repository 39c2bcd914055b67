package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/diagnosis"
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
	// Findings say what is wrong and what to do, worst first. A healthy cluster may have some too.
	Findings []Finding
	// Reports are by id, from the brokers that answer. Those of the first release give none.
	Reports map[int32]BrokerReport
}

// Broker is a live broker, with the address at which this client reaches it.
type Broker struct {
	ID      int32
	Address string
	// Rack is empty unless the broker states one.
	Rack string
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
	evidence, err := c.rollCall(ctx)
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
	evidence.Metadata = reply
	cluster.Findings, cluster.Reports = diagnosis.Examine(evidence), reportsOf(&evidence)
	damaged := make(map[codec.PartitionID]bool)
	for _, ids := range evidence.Damaged {
		for _, id := range ids {
			damaged[id] = true
		}
	}
	// A dead broker stays in ISRs until the controller has written its death.
	addresses := addressesOf(reply.Brokers)
	dead := func(broker int32) bool { return addresses[broker] == "" || slices.Contains(evidence.Silent, broker) }
	for _, topic := range reply.Topics {
		cluster.Partitions += len(topic.Partitions)
		for index, p := range topic.Partitions {
			partition := TopicPartition{topic.Name, int32(index)}
			if damaged[codec.PartitionID{Topic: topic.ID, Index: partition.Partition}] {
				cluster.Damaged = append(cluster.Damaged, partition)
			}
			if dead(p.Leader) {
				cluster.Offline = append(cluster.Offline, partition)
			} else if len(p.ISR)+len(p.Copying) < len(p.Replicas) || slices.ContainsFunc(p.ISR, dead) {
				cluster.UnderReplicated = append(cluster.UnderReplicated, partition)
			}
		}
	}
	return cluster, nil
}

// rollCallTimeout is how long a broker has to show that it is alive.
const rollCallTimeout = 3 * time.Second

// rollCall asks each registered broker how it stands.
func (c *Client) rollCall(ctx context.Context) (diagnosis.Evidence, error) {
	registered, err := c.metadata(ctx, codec.MetadataRequest{})
	if err != nil {
		return diagnosis.Evidence{}, err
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
	evidence := diagnosis.Evidence{Conditions: map[int32]*codec.BrokerCondition{}, Damaged: map[int32][]codec.PartitionID{}}
	for i, broker := range registered.Brokers {
		if failures[i] != nil {
			evidence.Silent = append(evidence.Silent, broker.ID)
		}
		if evidence.Damaged[broker.ID] = replies[i].Damaged; replies[i].Condition != nil {
			evidence.Conditions[broker.ID] = replies[i].Condition
		}
	}
	return evidence, nil
}
