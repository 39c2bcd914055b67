package codec

// NoGeneration marks a commit from outside a group, which only an empty group takes.
const NoGeneration int32 = -1

// GroupRequest names a group. It is the request of FindCoordinator, which any
// broker answers with a BrokerAddress, and of DescribeGroup and DeleteGroup.
type GroupRequest struct {
	Group string `json:"group"`
}

// GroupMember says who speaks. It is the whole request of Heartbeat and LeaveGroup.
type GroupMember struct {
	Group    string `json:"group"`
	MemberID string `json:"member_id"`
	// InstanceID makes a member static: it can restart without a rebalance.
	InstanceID string `json:"instance_id,omitempty"`
	Generation int32  `json:"generation"`
}

// JoinGroupRequest is answered once the rebalance has gathered its members.
type JoinGroupRequest struct {
	GroupMember
	ClientID               string          `json:"client_id,omitempty"`
	SessionTimeoutMillis   int32           `json:"session_timeout_ms"`
	RebalanceTimeoutMillis int32           `json:"rebalance_timeout_ms"`
	ProtocolType           string          `json:"protocol_type"`
	Protocols              []GroupProtocol `json:"protocols"`
	// RequireMemberID has a new dynamic member get only its id at first, so
	// that a lost reply leaves no phantom member.
	RequireMemberID bool `json:"require_member_id,omitempty"`
	// ClientHost is set by the broker.
	ClientHost string `json:"-"`
}

// GroupProtocol is a way of assigning that a member offers, best first.
type GroupProtocol struct {
	Name     string `json:"name"`
	Metadata []byte `json:"metadata"`
}

// JoinGroupReply lists Members only for the leader.
type JoinGroupReply struct {
	MemberID string `json:"member_id"`
	// JoinAgain says that only MemberID is set; see RequireMemberID.
	JoinAgain    bool   `json:"join_again,omitempty"`
	Generation   int32  `json:"generation"`
	ProtocolType string `json:"protocol_type"`
	Protocol     string `json:"protocol"`
	LeaderID     string `json:"leader_id"`
	// SkipAssignment tells a returning static leader that the assignment stands.
	SkipAssignment bool                `json:"skip_assignment,omitempty"`
	Members        []MemberDescription `json:"members,omitempty"`
	// FormerID is the id that such a leader had before.
	FormerID string `json:"-"`
}

// MemberDescription has Metadata and Assignment in Kafka's consumer format.
type MemberDescription struct {
	MemberID   string `json:"member_id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id,omitempty"`
	ClientHost string `json:"client_host,omitempty"`
	Metadata   []byte `json:"metadata,omitempty"`
	Assignment []byte `json:"assignment,omitempty"`
}

// SyncGroupRequest has Assignments, by member id, only from the leader.
type SyncGroupRequest struct {
	GroupMember
	Assignments map[string][]byte `json:"assignments,omitempty"`
	// ProtocolType and Protocol, if set, must be those that the join returned.
	ProtocolType *string `json:"-"`
	Protocol     *string `json:"-"`
}

// SyncGroupReply is one member's share.
type SyncGroupReply struct {
	ProtocolType string `json:"protocol_type"`
	Protocol     string `json:"protocol"`
	Assignment   []byte `json:"assignment"`
}

// GroupOffset is the next offset that a group will read in one partition.
type GroupOffset struct {
	Topic string `json:"topic"`
	// TopicID, if set in a commit, must be that of the topic of this name today.
	TopicID     TopicID `json:"topic_id,omitzero"`
	Partition   int32   `json:"partition"`
	Offset      int64   `json:"offset"`
	LeaderEpoch int32   `json:"leader_epoch"`
	Metadata    string  `json:"metadata,omitempty"`
}

// CommitOffsetsRequest moves all of its offsets or none. The reply is Empty.
type CommitOffsetsRequest struct {
	GroupMember
	// Sequence, unless 0, rises with each commit that a member sends, so that
	// one which it gave up on cannot arrive late and undo a newer one.
	Sequence int64 `json:"sequence,omitempty"`
	// Offsets that are negative remove their partition's commit.
	Offsets []GroupOffset `json:"offsets"`
	// Reset says that an operator moves the offsets, which the broker then logs.
	Reset bool `json:"reset,omitempty"`
	// MemberEpochs says that the sender knows the consumer protocol, in which Generation is a member epoch.
	MemberEpochs bool `json:"-"`
	// RetentionMillis, if above 0, replaces the broker's retention for these offsets.
	RetentionMillis int64 `json:"-"`
}

// DeleteOffsetsRequest removes a group's offsets in partitions of topics that it does not read.
type DeleteOffsetsRequest struct {
	Group string
	// Partitions are by topic.
	Partitions map[string][]int32
}

// DeleteOffsetsReply names the topics whose offsets stay, because a member subscribes to them.
type DeleteOffsetsReply struct {
	Subscribed map[string]bool
}

// FetchOffsetsRequest asks for a group's offsets in Topics, or in all if there are none.
type FetchOffsetsRequest struct {
	Group  string   `json:"group"`
	Topics []string `json:"topics,omitempty"`
	// Stable asks which offsets a transaction may yet move.
	Stable bool `json:"stable,omitempty"`
	// Member, if set, must be in its current epoch. Only the consumer protocol checks that.
	Member *GroupMember `json:"-"`
	// ForDisplay says that nobody will read from these offsets. That spares a round trip to ZooKeeper.
	ForDisplay bool `json:"-"`
}

// FetchOffsetsReply leaves out partitions with no commit.
type FetchOffsetsReply struct {
	Offsets []GroupOffset `json:"offsets"`
	// Unstable answers a Stable request. A reader must not start in these partitions, but ask again.
	Unstable []UnstableOffset `json:"unstable,omitempty"`
}

// UnstableOffset names a partition in which a group has an offset pending in a transaction.
type UnstableOffset struct {
	Topic     string  `json:"topic"`
	TopicID   TopicID `json:"topic_id"`
	Partition int32   `json:"partition"`
}

// GroupDescription is the reply of DescribeGroup.
type GroupDescription struct {
	Group string `json:"group"`
	// Type is ConsumerGroup, or empty for the classic protocol. A ConsumerGroup is described
	// in classic terms: Generation is its epoch, and Protocol its assignor.
	Type string `json:"type,omitempty"`
	// State is Empty or Stable, or between those PreparingRebalance or CompletingRebalance
	// in the classic protocol, and Assigning or Reconciling in the consumer protocol.
	State        string              `json:"state"`
	Generation   int32               `json:"generation"`
	ProtocolType string              `json:"protocol_type"`
	Protocol     string              `json:"protocol"`
	Members      []MemberDescription `json:"members,omitempty"`
}

// ListGroupsReply answers an Empty request with the groups that this broker
// coordinates, without their members.
type ListGroupsReply struct {
	Groups []GroupDescription `json:"groups"`
}
