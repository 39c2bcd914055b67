package session

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// Metadata describes the brokers as the caller reaches them, and the topics asked
// for. One that names no topic is a client's ping, and never waits for memory.
func (c *Call) Metadata(request codec.MetadataRequest) (codec.MetadataReply, error) {
	if err := checkCount(len(request.Topics), "topics"); err != nil {
		return codec.MetadataReply{}, err
	}
	if request.AllTopics || len(request.Topics) > 0 {
		if err := c.reserveListing(); err != nil {
			return codec.MetadataReply{}, err
		}
	}
	return c.core.config.Broker.Metadata(c.ctx, c.Caller().Listener, request), nil
}

// AutoCreatesTopics reports whether MetadataOrCreate creates any.
func (s *Session) AutoCreatesTopics() bool { return s.core.config.AutoCreateTopics }

// MetadataOrCreate is Metadata for a caller that wants unknown topics created,
// which they are if the broker is set up for that.
func (c *Call) MetadataOrCreate(request codec.MetadataRequest) (codec.MetadataReply, error) {
	reply, err := c.Metadata(request)
	for i, topic := range reply.Topics {
		if c.AutoCreatesTopics() && errors.Is(topic.Err.Err(), errcode.UnknownTopic) {
			reply.Topics[i] = c.createOnFirstUse(topic.Name)
		}
	}
	return reply, err
}

func (c *Call) createOnFirstUse(name string) codec.TopicMetadata {
	topic, err := c.CreateTopic(codec.CreateTopicRequest{Name: name})
	if errors.Is(err, errcode.TopicExists) { // Another client was first.
		topic, err = c.DescribeTopic(name)
	}
	if err != nil {
		c.Warn("cannot create a topic on first use", "error", err)
		return codec.TopicMetadata{Name: name, Err: errcode.AsError(err)}
	}
	return topic
}

// DescribeTopic describes one topic, with all changes made before the call.
func (c *Call) DescribeTopic(name string) (codec.TopicMetadata, error) {
	c.refreshView()
	if err := c.reserveListing(); err != nil {
		return codec.TopicMetadata{}, err
	}
	topic := c.core.config.Broker.DescribeTopic(c.ctx, name)
	return topic, topic.Err.Err()
}

// CreateTopic creates a topic. The controller checks its name, counts and settings.
func (c *Call) CreateTopic(request codec.CreateTopicRequest) (codec.TopicMetadata, error) {
	if err := c.mayCreate(request.Name); err != nil {
		return codec.TopicMetadata{}, err
	}
	return c.core.config.Broker.CreateTopic(c.ctx, request)
}

// AlterTopic adds partitions and changes settings.
func (c *Call) AlterTopic(request codec.AlterTopicRequest) (codec.TopicMetadata, error) {
	if err := c.mayAlter(&request); err != nil {
		return codec.TopicMetadata{}, err
	}
	return c.core.config.Broker.AlterTopic(c.ctx, request)
}

// DeleteTopic deletes a topic and its records.
func (c *Call) DeleteTopic(request codec.DeleteTopicRequest) (codec.Empty, error) {
	if err := c.mayDelete(request.Name); err != nil {
		return codec.Empty{}, err
	}
	return codec.Empty{}, c.core.config.Broker.DeleteTopic(c.ctx, request)
}

// Recover brings an offline partition back or gives up its damaged offsets, or says what that would lose.
func (c *Call) Recover(request codec.RecoverRequest) (codec.RecoverReply, error) {
	return c.core.config.Broker.Recover(c.ctx, request)
}
