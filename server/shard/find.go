package shard

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// Key picks a partition. It is part of the stored format: records are found by it.
type Key uint64

// KeyOf returns the key of a group's name or of a transactional id.
func KeyOf(name string) Key { return Key(crc32.ChecksumIEEE([]byte(name))) }

// Partition returns the key's among so many.
func (k Key) Partition(partitions int) int { return int(k % Key(partitions)) }

// Find returns the coordinator of a key. The first call in a cluster's life
// creates the topic.
func (c *Set[M, Reply]) Find(ctx context.Context, listener int, key Key) (codec.BrokerAddress, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if err := c.CreateTopic(ctx); err != nil {
		return codec.BrokerAddress{}, errcode.Errorf(errcode.CoordinatorNotAvailable, "topic %s cannot be created yet: %v", c.config.Topic.Name, err)
	}
	metadata := c.config.Broker.Metadata(ctx, listener, codec.MetadataRequest{Topics: []string{c.config.Topic.Name}})
	topic := metadata.Topics[0]
	if topic.Err != nil {
		return codec.BrokerAddress{}, errcode.Errorf(errcode.CoordinatorNotAvailable, "topic %s: %v", c.config.Topic.Name, topic.Err)
	}
	index := key.Partition(len(topic.Partitions))
	for _, broker := range metadata.Brokers {
		if broker.ID == topic.Partitions[index].Leader {
			return broker, nil
		}
	}
	return codec.BrokerAddress{}, errcode.Errorf(errcode.CoordinatorNotAvailable,
		"partition %d of %s has no leader (%s)", index, c.config.Topic.Name, cmp.Or(topic.Partitions[index].Offline, "one is being elected"))
}

// CreateTopic creates the topic unless it exists.
func (c *Set[M, Reply]) CreateTopic(ctx context.Context) error {
	exists := func() bool { return c.config.Broker.View().Topics[c.config.Topic.Name] != nil }
	if exists() {
		return nil
	}
	select {
	case c.creating <- struct{}{}:
		defer func() { <-c.creating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if exists() {
		return nil
	}
	if _, err := c.config.Broker.CreateTopic(ctx, c.config.Topic); !errors.Is(err, errcode.TopicExists) {
		return err
	}
	return nil
}
