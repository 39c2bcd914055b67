package broker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta"
)

// newReplicasTimeout bounds how long a slow disk holds up the answer to a change that is already made.
const newReplicasTimeout = 5 * time.Second

// Metadata describes the brokers as seen from one listener, and the topics asked for.
func (b *Broker) Metadata(ctx context.Context, listener int, request codec.MetadataRequest) codec.MetadataReply {
	b.awaitElections(ctx, &request)
	// A topic that another broker has just confirmed must not be unknown here.
	var syncErr error
	view := b.View()
	if request.AllTopics || slices.ContainsFunc(request.Topics, func(name string) bool { return view.Topics[name] == nil }) {
		if b.Leased() || !request.AllTopics {
			syncErr = b.SyncView(ctx)
		}
		view = b.View()
	}

	reply := codec.MetadataReply{ClusterID: view.ClusterID, Controller: view.Controller.ID, FeatureLevel: view.FeatureLevel}
	for _, id := range slices.Sorted(maps.Keys(view.Brokers)) {
		reply.Brokers = append(reply.Brokers, b.addressOf(view.Brokers[id], listener))
	}
	names := request.Topics
	if request.AllTopics {
		names = slices.Sorted(maps.Keys(view.Topics))
		plan, _ := view.PlanUpgrade() // One that is blocked stays at the level in force.
		reply.PossibleFeatureLevel = plan.To
		reply.Sick = b.sickBrokers(view)
	}
	if request.Damage {
		reply.Damaged = b.damagedReplicas()
	}
	if request.Damage && b.config.Condition != nil {
		reply.Condition = b.config.Condition(ctx)
	}
	described := make(map[string]bool, len(names))
	for _, name := range names {
		// A name that a small request repeats must not make a huge reply.
		if !described[name] {
			described[name] = true
			reply.Topics = append(reply.Topics, describe(view, name, syncErr))
		}
	}
	return reply
}

// DescribeTopic is for a caller that wants a topic's settings or size. Unlike Metadata
// it pings no broker and waits for no election, so one request may call it for many topics.
func (b *Broker) DescribeTopic(ctx context.Context, name string) codec.TopicMetadata {
	var syncErr error
	if b.View().Topics[name] == nil {
		syncErr = b.SyncView(ctx)
	}
	return describe(b.View(), name, syncErr)
}

func describe(view *zkmeta.View, name string, syncErr error) codec.TopicMetadata {
	topic := view.Topics[name]
	if topic == nil {
		if syncErr == nil || naming.CheckTopic(name) != nil {
			syncErr = unknownTopic(name)
		}
		return codec.TopicMetadata{Name: name, Err: errcode.AsError(syncErr)}
	}
	metadata := topic.Metadata()
	for i, state := range topic.Partitions {
		// The view shows a death before the controller's answer to it.
		if state.Leader.ID != codec.NoBroker && view.Brokers[state.Leader.ID].Member != state.Leader {
			metadata.Partitions[i].Leader, metadata.Partitions[i].Offline = codec.NoBroker, "its leader is gone, and an election is due"
		}
	}
	return metadata
}

// CreateTopic creates a topic.
func (b *Broker) CreateTopic(ctx context.Context, request codec.CreateTopicRequest) (codec.TopicMetadata, error) {
	if request.ID == (codec.TopicID{}) {
		request.ID = codec.NewTopicID()
	}
	reply, err := b.control(ctx, codec.ControlRequest{CreateTopic: &request})
	return reply.Topic, err
}

// AlterTopic adds partitions and changes settings.
func (b *Broker) AlterTopic(ctx context.Context, request codec.AlterTopicRequest) (codec.TopicMetadata, error) {
	reply, err := b.control(ctx, codec.ControlRequest{AlterTopic: &request})
	return reply.Topic, err
}

// DeleteTopic deletes a topic. Each broker then removes its files.
func (b *Broker) DeleteTopic(ctx context.Context, request codec.DeleteTopicRequest) error {
	if request.ID == (codec.TopicID{}) {
		if err := b.SyncView(ctx); err != nil {
			return err
		}
		id, err := b.Resolve(request.Name, 0)
		if err != nil {
			return err
		}
		request.ID = id.Topic
	}
	_, err := b.control(ctx, codec.ControlRequest{DeleteTopic: &request})
	return err
}

// Recover brings an offline partition back or gives up its damaged offsets, or says what that would lose.
func (b *Broker) Recover(ctx context.Context, request codec.RecoverRequest) (codec.RecoverReply, error) {
	if reply, handled, err := b.recoverOnLeader(ctx, request); handled {
		return reply, err
	}
	reply, err := b.control(ctx, codec.ControlRequest{Recover: &request})
	return reply.Recover, err
}

// control returns once this broker's view shows the change.
func (b *Broker) control(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error) {
	reply, err := b.callController(ctx, request)
	if err == nil {
		_ = b.SyncView(ctx) // The change is made, whether or not it shows yet.
		b.awaitTopic(ctx, reply.Topic)
	}
	return reply, err
}

// awaitTopic waits, for a bounded time, until a topic's replicas here have opened
// their logs and taken their roles. Its creator can then use it at once.
func (b *Broker) awaitTopic(ctx context.Context, topic codec.TopicMetadata) {
	ctx, cancel := context.WithTimeout(ctx, newReplicasTimeout)
	defer cancel()
	for index := range topic.Partitions {
		if p, err := b.partition(codec.PartitionID{Topic: topic.ID, Index: int32(index)}); err == nil {
			awaitRole(ctx, p)
		}
	}
}
