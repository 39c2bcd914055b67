package session

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
)

// TopicDefaults are for the topics that callers create. The brokers' own topics have theirs.
func (s *Session) TopicDefaults() settings.TopicDefaults { return s.core.config.TopicDefaults }

// resetToDefaults has the settings that a request resets go to this broker's defaults.
func (c *Call) resetToDefaults(request codec.AlterTopicRequest) codec.AlterTopicRequest {
	if len(request.Reset)+len(request.Configs) == 0 || c.isInternal(request.Name) {
		return request
	}
	c.refreshView()
	topic := c.core.config.Broker.View().Topics[request.Name]
	if topic == nil {
		return request
	}
	replicas := 1
	for i := range topic.Partitions {
		replicas = max(replicas, len(topic.Partitions[i].Wanted()))
	}
	return c.TopicDefaults().Alter(request, int32(replicas))
}
