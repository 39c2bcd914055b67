package codec

// The messages of the consumer group protocol, in which the coordinator assigns.
// Only Kafka's protocol carries them.

// The types of group, which are named after the protocol that their members speak.
const (
	ClassicGroup  = "classic"
	ConsumerGroup = "consumer"
)

// The member epochs that ask for something.
const (
	JoinEpoch  int32 = 0
	LeaveEpoch int32 = -1
	// AwayEpoch is that of a static member which has stopped, and whose partitions wait for its return.
	AwayEpoch int32 = -2
)

// TopicPartitions are some partitions of one topic. Topic is set only in a description.
type TopicPartitions struct {
	TopicID    TopicID
	Topic      string
	Partitions []int32
}

// ConsumerHeartbeatRequest joins a group, stays in it, or leaves it. A nil field, and a
// RebalanceTimeoutMillis of -1, are as in the member's last request.
type ConsumerHeartbeatRequest struct {
	Group, MemberID        string
	MemberEpoch            int32
	InstanceID, RackID     *string
	RebalanceTimeoutMillis int32
	Topics                 []string
	Regex, Assignor        *string
	// Owned are the partitions that the member reads, or has yet to give up.
	Owned []TopicPartitions
	// ClientID and ClientHost are set by the broker.
	ClientID, ClientHost string
	// Sight is set by a broker that enforces ACLs.
	Sight Sight
}

// Sight says which topics a member's regular expression may match. Two that are == show the same.
type Sight interface {
	Shows(topic string) bool
}

// ConsumerHeartbeatReply tells a member what it may read.
type ConsumerHeartbeatReply struct {
	MemberID       string
	MemberEpoch    int32
	IntervalMillis int32
	// Assignment is nil if the member is known to have it.
	Assignment []TopicPartitions
}

// ConsumerGroupDescription is a ConsumerGroup with its members.
type ConsumerGroupDescription struct {
	State, Assignor        string
	Epoch, AssignmentEpoch int32
	Members                []ConsumerDescription
}

// ConsumerDescription is a member of a ConsumerGroup.
type ConsumerDescription struct {
	MemberID, InstanceID, RackID string
	ClientID, ClientHost         string
	MemberEpoch                  int32
	// Classic says that the member still speaks the classic protocol.
	Classic bool
	Topics  []string
	Regex   string
	// Assignment is what the member holds, even if it is giving it up. Target is what it is going to hold.
	Assignment, Target []TopicPartitions
}
