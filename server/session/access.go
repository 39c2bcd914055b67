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
// the topics in which the brokers keep their groups and transactions.

func errInternalTopic(name string) error {
	commands := "group"
	if name == naming.TransactionsTopic {
		commands = "transaction"
	}
	return errcode.Errorf(errcode.InvalidTopic, "%s belongs to the brokers; change it through the %s commands", name, commands)
}

func (s *Session) isInternal(topic string) bool {
	return naming.IsInternalAt(s.core.config.Broker.View().FeatureLevel, topic)
}

// mayWrite is for adding and removing a topic's records.
func (s *Session) mayWrite(id codec.TopicID) error {
	if topic := s.core.config.Broker.Cluster().Topic(id); topic != nil && s.isInternal(topic.Name) {
		return errInternalTopic(topic.Name)
	}
	return nil
}

func (s *Session) mayDelete(topic string) error {
	if s.isInternal(topic) {
		return errInternalTopic(topic)
	}
	return nil
}

func (s *Session) mayCreate(topic string) error {
	if naming.IsInternal(topic) {
		return errInternalTopic(topic)
	}
	return nil
}

// mayAlter lets an internal topic's min-isr change: an operator may need to lower it in an outage.
func (s *Session) mayAlter(request *codec.AlterTopicRequest) error {
	changed := slices.Concat(slices.Collect(maps.Keys(request.Settings)), request.Reset)
	if s.isInternal(request.Name) && (request.Partitions != 0 || !slices.Equal(changed, []string{settings.MinISR})) {
		return errInternalTopic(request.Name)
	}
	return nil
}
