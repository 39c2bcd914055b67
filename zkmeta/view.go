package zkmeta

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Broker is a registered broker.
type Broker struct {
	codec.Member
	// Rack is empty unless the broker states one.
	Rack string
	// Addresses are advertised to clients, one per listener.
	Addresses []string
	// TLSListeners are the indexes of those with TLS.
	TLSListeners []int
	PeerAddress  string
	PeerTLS      bool
	Levels       tree.BrokerLevels
}

// Topic is a topic with the state of its partitions.
type Topic = tree.Topic

// StoredPartition is what a broker's disk says about one of its logs.
type StoredPartition = tree.StoredPartition

// View is the cluster as one broker knows it. It is immutable, and a topic
// that did not change has the same pointer in the next View.
type View struct {
	ClusterID string
	// FeatureLevel says what every broker understands. What may be written to disk
	// is for storage.Dir to say, whose level follows this one.
	FeatureLevel feature.Level
	// ExpireOffsets is as in tree.Cluster.
	ExpireOffsets bool
	// Self is this broker's registration. Controller is codec.NoMember while there is none.
	Self, Controller codec.Member
	Brokers          map[int32]Broker
	Topics           map[string]*Topic
	// Deleted are the topics whose files this broker must remove, and then report as Removed.
	Deleted []codec.TopicID
	// Directives say which brokers get no replicas.
	Directives tree.Directives
	// Policy has the users, ACLs and quotas. It keeps its pointer until it changes.
	Policy *policy.Policy
}
