package session

import (
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
)

// TopicSettings is what a topic's configs are made from.
type TopicSettings struct {
	Values   settings.Values
	Replicas int32
}

// TopicSettings returns a topic's settings, with all changes made before the call.
func (c *Call) TopicSettings(name string) (TopicSettings, error) {
	return c.topicSettings(codec.OpDescribeConfigs, name)
}

// TopicSettingsToAlter is TopicSettings for a caller that is about to change them.
func (c *Call) TopicSettingsToAlter(name string) (TopicSettings, error) {
	return c.topicSettings(codec.OpAlterConfigs, name)
}

func (c *Call) topicSettings(operation codec.Operation, name string) (TopicSettings, error) {
	if err := c.Authorize(operation, Topic(name)); err != nil {
		return TopicSettings{}, err
	}
	c.refreshView()
	if err := c.reserveListing(); err != nil {
		return TopicSettings{}, err
	}
	for {
		if topic := c.core.config.Broker.View().Topics[name]; topic != nil {
			found := TopicSettings{Values: topic.Settings}
			for _, state := range topic.Partitions { // A rebuild may know the replicas of only some.
				found.Replicas = max(found.Replicas, int32(len(state.Replicas)))
			}
			return found, nil
		}
		// This tells an unknown topic from a view that is behind.
		if _, err := c.describeTopic(name); err != nil {
			return TopicSettings{}, err
		}
	}
}

// TopicNames returns the names of the topics that the caller may describe, in no order, with all changes made before the call.
func (c *Call) TopicNames() (iter.Seq[string], error) {
	c.refreshView()
	err := c.reserveListing()
	return slices.Values(slices.DeleteFunc(slices.Collect(maps.Keys(c.core.config.Broker.View().Topics)), c.hidesTopic)), err
}

// ConfigRequest returns the request that makes changes to Kafka's configs, for a topic that
// now has the given settings. Below level 2 the controller may run the first release, so the
// request has settings in place of configs. So it has for an internal topic, which mayAlter guards.
func (c *Call) ConfigRequest(name string, current TopicSettings, changes []codec.ConfigChange) (request codec.AlterTopicRequest, err error) {
	request.Name = name
	if c.core.config.Broker.View().FeatureLevel >= feature.Level2 && !naming.IsInternal(name) {
		request.Configs = changes
		return request, nil
	}
	request.Settings, request.Reset, err = settings.Translate(current.Values, current.Replicas, changes)
	if c.isInternal(name) && errors.Is(err, errcode.FeatureLevelTooLow) {
		err = errInternalTopic(name)
	}
	return request, err
}

// BrokerSetup describes the broker that serves the call, which is a listing.
func (c *Call) BrokerSetup() (broker.Self, error) {
	if err := c.Authorize(codec.OpDescribeConfigs, Cluster); err != nil {
		return broker.Self{}, err
	}
	return c.core.config.Broker.Self(), c.reserveListing()
}

// DefaultReplicas is the replica count of a topic that asks for none.
func (c *Call) DefaultReplicas() int32 { return c.TopicDefaults().Replicas }

// GroupSetup is what holds for every group.
type GroupSetup struct {
	SessionTimeout, HeartbeatInterval time.Duration
	// OffsetsRetention is 0 if offsets never expire.
	OffsetsRetention  time.Duration
	OffsetsPartitions int32
}

// GroupSetup describes the broker's group coordinator.
func (c *Call) GroupSetup() GroupSetup {
	groups := c.core.config.Groups
	setup := GroupSetup{OffsetsRetention: groups.OffsetsRetention(), OffsetsPartitions: group.OffsetsPartitions()}
	setup.SessionTimeout, setup.HeartbeatInterval = groups.ConsumerTimes()
	return setup
}

// LogLevel returns the lowest level that the broker logs.
func (c *Call) LogLevel() slog.Level {
	level := slog.LevelDebug
	for level < slog.LevelError && !c.core.config.Logger.Enabled(c.ctx, level) {
		level++
	}
	return level
}
