package session

import (
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/policy"
)

// recentGrants spares each batch and fetch the look-ups of a decision. An entry holds for one
// revision of the policy, and a topic's id keeps its name, so none can be out of date.
type recentGrants struct {
	mutex  sync.Mutex
	topics [8]topicGrant
}

type topicGrant struct {
	id         codec.TopicID
	revision   int64
	operations policy.Operations
}

// grantedByID is false for an unknown topic, and audits nothing.
func (s *Session) grantedByID(operation codec.Operation, id codec.TopicID) bool {
	cluster := s.core.config.Broker.Cluster()
	s.grants.mutex.Lock()
	defer s.grants.mutex.Unlock()
	grant := &s.grants.topics[int(id[0])%len(s.grants.topics)]
	if grant.id != id || grant.revision != cluster.Policy.Revision() {
		topic := cluster.Topic(id)
		if topic == nil || s.caller.Load().Principal == Anonymous {
			return false
		}
		*grant = topicGrant{id, cluster.Policy.Revision(), cluster.Policy.Operations(s.identity(), Topic(topic.Name))}
	}
	return grant.operations.Has(operation)
}
