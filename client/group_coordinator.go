package client

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// coordinator remembers which broker coordinates a group, or a transactional id.
type coordinator struct {
	client *Client
	group  string
	// locate asks the broker at an address.
	locate  func(ctx context.Context, address string) (codec.BrokerAddress, error)
	invalid error
	address atomic.Pointer[string]
	// trouble is the latest retriable error, which a later refusal may follow from.
	trouble atomic.Pointer[error]
}

func (c *Client) coordinatorOf(group string) *coordinator {
	locate := func(ctx context.Context, address string) (codec.BrokerAddress, error) {
		return call[codec.BrokerAddress](ctx, c, address, codec.TypeFindCoordinator, codec.GroupRequest{Group: group})
	}
	return &coordinator{client: c, group: group, locate: locate, invalid: naming.CheckGroup(group)}
}

func (k *coordinator) find(ctx context.Context) (*string, error) {
	if address := k.address.Load(); address != nil {
		return address, nil
	}
	if k.invalid != nil {
		return nil, k.invalid
	}
	// Metadata is asked of several brokers at once, and so leads past a silent one.
	if _, err := k.client.askMetadata(ctx, codec.MetadataRequest{}); err != nil {
		return nil, err
	}
	broker, err := k.locate(ctx, k.client.directory.lastSource())
	if err != nil {
		return nil, err
	}
	k.address.Store(&broker.Address)
	return &broker.Address, nil
}

// tryCoordinator makes one attempt at a request.
func tryCoordinator[Reply any](ctx context.Context, k *coordinator, kind codec.Type, request any) (reply Reply, err error) {
	address, err := k.find(ctx)
	if err != nil {
		return reply, err
	}
	reply, err = call[Reply](ctx, k.client, *address, kind, request)
	if retriable(err) || errors.Is(err, context.DeadlineExceeded) {
		k.address.CompareAndSwap(address, nil)
		k.trouble.Store(new(err))
	}
	return reply, err
}

func (k *coordinator) takeTrouble() error {
	if trouble := k.trouble.Swap(nil); trouble != nil {
		return *trouble
	}
	return nil
}

// askCoordinator follows the coordinator through failovers.
func askCoordinator[Reply any](ctx context.Context, k *coordinator, kind codec.Type, request any) (reply Reply, err error) {
	err = k.client.retry(ctx, func(ctx context.Context) error {
		reply, err = tryCoordinator[Reply](ctx, k, kind, request)
		return err
	})
	return reply, err
}

// offsets returns the committed offsets in some topics, or in all.
func (k *coordinator) offsets(ctx context.Context, topics []string) (map[TopicPartition]cursor, error) {
	reply, err := askCoordinator[codec.FetchOffsetsReply](ctx, k, codec.TypeFetchOffsets, codec.FetchOffsetsRequest{Group: k.group, Topics: topics})
	return cursorsOf(reply), err
}

// stableOffsets is offsets, once no transaction can move those of the wanted partitions.
// Other members' partitions may never be without one.
func (k *coordinator) stableOffsets(ctx context.Context, topics []string, wanted []TopicPartition) (map[TopicPartition]cursor, error) {
	var reply codec.FetchOffsetsReply
	err := k.client.retry(ctx, func(ctx context.Context) (err error) {
		reply, err = tryCoordinator[codec.FetchOffsetsReply](ctx, k, codec.TypeFetchOffsets, codec.FetchOffsetsRequest{Group: k.group, Topics: topics, Stable: true})
		for _, o := range reply.Unstable {
			if partition := (TopicPartition{o.Topic, o.Partition}); slices.Contains(wanted, partition) {
				return &PartitionError{partition, errcode.Errorf(errcode.UnstableOffsets, "wait for its end or its timeout, or see echolog transaction list")}
			}
		}
		return err
	})
	return cursorsOf(reply), err
}

func cursorsOf(reply codec.FetchOffsetsReply) map[TopicPartition]cursor {
	offsets := make(map[TopicPartition]cursor, len(reply.Offsets))
	for _, o := range reply.Offsets {
		offsets[TopicPartition{o.Topic, o.Partition}] = cursor{o.TopicID, o.Offset}
	}
	return offsets
}

func (k *coordinator) describe(ctx context.Context) (codec.GroupDescription, error) {
	return askCoordinator[codec.GroupDescription](ctx, k, codec.TypeDescribeGroup, codec.GroupRequest{Group: k.group})
}

func groupOffset(partition TopicPartition, at cursor) codec.GroupOffset {
	return codec.GroupOffset{Topic: partition.Topic, TopicID: at.topicID, Partition: partition.Partition, Offset: at.offset, LeaderEpoch: codec.NoEpoch}
}

// expelled reports whether err says that the group has gone on without the member.
func expelled(err error) bool {
	return errors.Is(err, errcode.UnknownMember) || errors.Is(err, errcode.IllegalGeneration) || errors.Is(err, errcode.FencedInstance)
}
