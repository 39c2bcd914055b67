package broker

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

// Produce hands a batch to its replica. It keeps the order of calls, and takes long
// only to check a compressed batch. It retains owner, which holds the batch,
// for as long as it needs.
func (b *Broker) Produce(request codec.ProduceRequest, owner *buffer.Buffer, done replica.Acknowledger) {
	p, err := b.partition(request.Partition)
	if err != nil {
		done.Acknowledge(codec.NoOffset, err)
		return
	}
	p.Produce(request, owner, done)
}

// partition finds a replica without blocking.
func (b *Broker) partition(id codec.PartitionID) (*replica.Partition, error) {
	cluster := b.Cluster()
	if p := cluster.Partitions[id]; p != nil {
		return p, nil
	}
	topic := cluster.topicsByID[id.Topic]
	if topic == nil {
		return nil, errcode.Errorf(errcode.UnknownTopic, "broker %d knows no topic with the id %s; refresh the metadata", cluster.Self.ID, id.Topic)
	}
	if err := checkIndex(topic, id.Index); err != nil {
		return nil, err
	}
	return nil, errcode.Errorf(errcode.NotLeader, "broker %d has no replica of %s/%d; refresh the metadata", cluster.Self.ID, topic.Name, id.Index)
}

// readyPartition waits a little for a replica that is about to take its role,
// which spares a client that came straight from the metadata a retry.
func (b *Broker) readyPartition(ctx context.Context, id codec.PartitionID) (*replica.Partition, error) {
	p, err := b.partition(id)
	if err == nil && p.RolePending() != nil {
		ctx, cancel := context.WithTimeout(ctx, replica.TickInterval)
		defer cancel()
		awaitRole(ctx, p)
	}
	return p, err
}

func awaitRole(ctx context.Context, p *replica.Partition) {
	if rolePending := p.RolePending(); rolePending != nil {
		select {
		case <-rolePending:
		case <-ctx.Done():
		}
	}
}

// Resolve turns a topic's name and a partition's index into its id. It does not block.
func (b *Broker) Resolve(name string, index int32) (codec.PartitionID, error) {
	topic := b.View().Topics[name]
	if topic == nil {
		return codec.PartitionID{}, unknownTopic(name)
	}
	return codec.PartitionID{Topic: topic.ID, Index: index}, checkIndex(topic, index)
}

func checkIndex(topic *zkmeta.Topic, index int32) error {
	if index < 0 || int(index) >= len(topic.Partitions) {
		return errcode.Errorf(errcode.UnknownPartition, "topic %s has partitions 0 to %d, and no partition %d", topic.Name, len(topic.Partitions)-1, index)
	}
	return nil
}

func unknownTopic(name string) error {
	if err := naming.CheckTopic(name); err != nil {
		return err
	}
	return errcode.Errorf(errcode.UnknownTopic, "there is no topic %q; create it with: echolog topic create %s", name, name)
}
