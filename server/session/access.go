package session

import (
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

// What a caller may do. All callers are alike: they may do anything but change
// the topic in which the brokers keep their groups.

var errInternalTopic = errcode.Errorf(errcode.InvalidTopic, "%s belongs to the brokers; change it through the group commands", naming.OffsetsTopic)

// mayWrite is for adding and removing a topic's records.
func (s *Session) mayWrite(id codec.TopicID) error {
	if topic := s.core.config.Broker.View().Topics[naming.OffsetsTopic]; topic != nil && topic.ID == id {
		return errInternalTopic
	}
	return nil
}

func (s *Session) mayCreateOrDelete(topic string) error {
	if topic == naming.OffsetsTopic {
		return errInternalTopic
	}
	return nil
}

// mayAlter lets the offsets topic's min-isr change: an operator may need to lower it in an outage.
func (s *Session) mayAlter(request *codec.AlterTopicRequest) error {
	changed := slices.Concat(slices.Collect(maps.Keys(request.Settings)), request.Reset)
	if request.Name == naming.OffsetsTopic && (request.Partitions != 0 || !slices.Equal(changed, []string{settings.MinISR})) {
		return errInternalTopic
	}
	return nil
}
