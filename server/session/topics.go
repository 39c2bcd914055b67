package session

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// AutoCreatesTopics reports whether MetadataOrCreate creates any.
func (s *Session) AutoCreatesTopics() bool { return s.core.config.AutoCreateTopics }

// MetadataOrCreate is Metadata for a caller that wants unknown topics created,
// which they are if the broker is set up for that and the caller may create them.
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
	if err == nil {
		return topic
	}
	if !errors.Is(err, errcode.TopicDenied) {
		c.Warn("cannot create a topic on first use", "error", err)
	}
	return codec.TopicMetadata{Name: name, Err: errcode.AsError(err)}
}

// DescribeTopic describes one topic, with all changes made before the call. Whoever may delete every topic may also look for it.
func (c *Call) DescribeTopic(name string) (codec.TopicMetadata, error) {
	if err := c.authorizeUnless(codec.OpDelete, codec.OpDescribe, Topic(name)); err != nil {
		return codec.TopicMetadata{}, err
	}
	topic, err := c.describeTopic(name)
	return c.withVisibleSettings(topic), err
}

func (c *Call) describeTopic(name string) (codec.TopicMetadata, error) {
	c.refreshView()
	if err := c.reserveListing(); err != nil {
		return codec.TopicMetadata{}, err
	}
	topic := c.core.config.Broker.DescribeTopic(c.ctx, name)
	return topic, topic.Err.Err()
}

// CreateTopic creates a topic. The controller checks its name, counts and settings.
func (c *Call) CreateTopic(request codec.CreateTopicRequest) (codec.TopicMetadata, error) {
	if err := cmp.Or(c.mayCreate(request.Name), c.checkAssignment(request.Assignment)); err != nil {
		return codec.TopicMetadata{}, err
	}
	topic, err := c.core.config.Broker.CreateTopic(c.ctx, c.TopicDefaults().Create(request))
	if !request.ValidateOnly {
		c.Audit("create topic", err, slog.String("topic", request.Name), asJSON("request", request))
	}
	return c.withVisibleSettings(topic), err
}

// AlterTopic adds partitions and changes settings.
func (c *Call) AlterTopic(request codec.AlterTopicRequest) (codec.TopicMetadata, error) {
	if err := cmp.Or(c.mayAlter(&request), c.checkAssignment(request.Assignment)); err != nil {
		return codec.TopicMetadata{}, err
	}
	topic, err := c.core.config.Broker.AlterTopic(c.ctx, c.resetToDefaults(request))
	if !request.ValidateOnly {
		c.Audit("alter topic", err, slog.String("topic", request.Name), asJSON("request", request))
	}
	return c.withVisibleSettings(topic), err
}

// DeleteTopic deletes a topic and its records.
func (c *Call) DeleteTopic(request codec.DeleteTopicRequest) (codec.Empty, error) {
	if err := c.mayDelete(request.Name); err != nil {
		return codec.Empty{}, err
	}
	err := c.core.config.Broker.DeleteTopic(c.ctx, request)
	c.Audit("delete topic", err, slog.String("topic", request.Name))
	return codec.Empty{}, err
}

// Recover brings an offline partition back or gives up its damaged offsets, or says what that would lose.
func (c *Call) Recover(request codec.RecoverRequest) (codec.RecoverReply, error) {
	if err := c.Authorize(codec.OpAlter, Cluster); err != nil {
		return codec.RecoverReply{}, err
	}
	reply, err := c.core.config.Broker.Recover(c.ctx, request)
	if request.AcceptDataLoss {
		c.Audit("recover partition", err, slog.String("topic", request.Topic), slog.Int("partition", int(request.Partition)), asJSON("lost", reply.Lost))
	}
	return reply, err
}
