package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

// The rules that take more than one call of Authorize. Among them is that nobody, not even
// the admin, may change the topics in which the brokers keep their groups and transactions.
//
// Each method of the core checks for itself. An adapter calls a rule
// only to put a denial where Kafka has it among a request's other faults.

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

// AuthorizeByID is Authorize for a caller that may not know the topic's name, and so is not told it.
// An unknown id is refused here, or the topic could appear between the decision and its use.
func (s *Session) AuthorizeByID(operation codec.Operation, id codec.TopicID) error {
	if !s.judged() || s.grantedByID(operation, id) {
		return nil
	}
	topic := s.core.config.Broker.Cluster().Topic(id)
	if topic == nil {
		return errcode.Errorf(errcode.UnknownTopic, "this broker knows no topic with the id %s; refresh the metadata", id)
	}
	err := s.Authorize(operation, Topic(topic.Name))
	if err != nil && s.hidesTopic(topic.Name) {
		return withoutName(err, "the topic with the id "+id.String())
	}
	return err
}

// authorizeUnless is for a request that an operation on the cluster allows for every resource.
func (s *Session) authorizeUnless(onCluster, operation codec.Operation, resource codec.Resource) error {
	if !s.judged() || s.granted(Cluster).Has(onCluster) {
		return nil
	}
	return s.Authorize(operation, resource)
}

// AuthorizeCreate is the rule for creating a topic.
func (s *Session) AuthorizeCreate(topic string) error {
	return s.authorizeUnless(codec.OpCreate, codec.OpCreate, Topic(topic))
}

// AuthorizeDelete is the rule for deleting a topic.
func (s *Session) AuthorizeDelete(topic string) error {
	return s.authorizeUnless(codec.OpDelete, codec.OpDelete, Topic(topic))
}

// AuthorizeMarkers is the rule for ending a transaction without its coordinator.
func (s *Session) AuthorizeMarkers() error {
	return s.authorizeUnless(codec.OpClusterAction, codec.OpAlter, Cluster)
}

// mayBeIdempotent is for whoever could write to some topic.
func (s *Session) mayBeIdempotent() error {
	if s.judged() && s.Caller().Principal != Anonymous && s.Policy().AllowsOnSome(s.identity(), codec.OpWrite, codec.ResourceTopic) {
		return nil
	}
	err := s.Authorize(codec.OpIdempotentWrite, Cluster)
	if errcode.Of(err) == errcode.ClusterDenied { // The right that it names is not the one to give.
		return errcode.Errorf(errcode.ClusterDenied, `%q may write to no topic; an administrator can allow it with "echolog acl allow --producer"`, s.Caller().Principal)
	}
	return err
}

// mayWrite is for adding records to a topic.
func (s *Session) mayWrite(id codec.TopicID) error {
	if err := s.AuthorizeByID(codec.OpWrite, id); err != nil {
		return err
	}
	return s.refuseInternal(id)
}

func (s *Session) refuseInternal(id codec.TopicID) error {
	if topic := s.core.config.Broker.Cluster().Topic(id); topic != nil && s.isInternal(topic.Name) {
		return errInternalTopic(topic.Name)
	}
	return nil
}

func (s *Session) mayDelete(topic string) error {
	if err := s.AuthorizeDelete(topic); err != nil || !s.isInternal(topic) {
		return err
	}
	return errInternalTopic(topic)
}

func (s *Session) mayCreate(topic string) error {
	if err := s.AuthorizeCreate(topic); err != nil || !naming.IsInternal(topic) {
		return err
	}
	return errInternalTopic(topic)
}

// mayAlter lets an internal topic's min-isr change: an operator may need to lower it in an outage.
func (s *Session) mayAlter(request *codec.AlterTopicRequest) error {
	changed := slices.Concat(slices.Collect(maps.Keys(request.Settings)), request.Reset)
	var err error
	switch configures := len(changed)+len(request.Configs) > 0; {
	case request.Partitions == 0:
		err = s.Authorize(codec.OpAlterConfigs, Topic(request.Name))
	case configures:
		err = cmp.Or(s.Authorize(codec.OpAlter, Topic(request.Name)), s.Authorize(codec.OpAlterConfigs, Topic(request.Name)))
	default:
		err = s.Authorize(codec.OpAlter, Topic(request.Name))
	}
	if err == nil && s.isInternal(request.Name) && (request.Partitions != 0 || !slices.Equal(changed, []string{settings.MinISR})) {
		return errInternalTopic(request.Name)
	}
	return err
}

// mayCommit needs the group, and each topic.
func (s *Session) mayCommit(request *codec.CommitOffsetsRequest) error {
	err := s.Authorize(codec.OpRead, Group(request.Group))
	for i := 0; err == nil && i < len(request.Offsets); i++ {
		if topic := request.Offsets[i].Topic; i == 0 || topic != request.Offsets[i-1].Topic {
			err = s.Authorize(codec.OpRead, Topic(topic))
		}
	}
	return err
}

func (s *Session) authorizeTopics(operation codec.Operation, names []string) error {
	for _, name := range names {
		if err := s.Authorize(operation, Topic(name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) hidesTopic(name string) bool { return !s.Allowed(codec.OpDescribe, Topic(name)) }
