package codec

import (
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

// Empty is the body of a JSON message that has nothing to say.
type Empty struct{}

// HelloRequest is the first request on a connection.
type HelloRequest struct {
	MinVersion uint8  `json:"min_version"`
	MaxVersion uint8  `json:"max_version"`
	ClientID   string `json:"client_id,omitempty"`
	// ProducerErrors asks for errcode.UnknownProducer and errcode.ForgottenProducer.
	// Without it, both come as errcode.OutOfOrderSequence.
	ProducerErrors bool `json:"producer_errors,omitempty"`
	// ThrottleTimes asks for frames of TypeThrottled.
	ThrottleTimes bool `json:"throttle_times,omitempty"`
}

// HelloReply gives the version that all later frames carry.
type HelloReply struct {
	Version   uint8  `json:"version"`
	ClusterID string `json:"cluster_id"`
	BrokerID  int32  `json:"broker_id"`
}

// NoBroker stands where there is no leader or controller.
const NoBroker int32 = -1

// MetadataRequest asks any broker for the brokers and some or all topics.
type MetadataRequest struct {
	Topics    []string `json:"topics,omitempty"`
	AllTopics bool     `json:"all_topics,omitempty"`
	// Damage asks for the replicas on this broker that have holes, and for its condition.
	Damage bool `json:"damage,omitempty"`
}

// MetadataReply lists live brokers by id, and topics as asked or else by name.
type MetadataReply struct {
	ClusterID  string          `json:"cluster_id"`
	Controller int32           `json:"controller"`
	Brokers    []BrokerAddress `json:"brokers"`
	Topics     []TopicMetadata `json:"topics"`
	// The first release gives neither level. PossibleFeatureLevel is what an
	// upgrade would reach now, and comes only with AllTopics.
	FeatureLevel         feature.Level `json:"feature_level,omitempty"`
	PossibleFeatureLevel feature.Level `json:"possible_feature_level,omitempty"`
	// Sick comes only with AllTopics too.
	Sick []SickBroker `json:"sick,omitempty"`
	// Damaged and Condition answer Damage.
	Damaged   []PartitionID    `json:"damaged,omitempty"`
	Condition *BrokerCondition `json:"condition,omitempty"`
}

// SickBroker is a live broker that cannot do all of its work.
type SickBroker struct {
	ID int32 `json:"id"`
	// CutOffFrom are the brokers that it cannot reach, or that cannot reach it.
	CutOffFrom []int32 `json:"cut_off_from,omitempty"`
	DiskHung   bool    `json:"disk_hung,omitempty"`
}

// BrokerAddress is a broker as seen from the listener that the client dialled.
type BrokerAddress struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack,omitempty"`
}

// TopicMetadata has its partitions in order, from 0.
type TopicMetadata struct {
	Name       string              `json:"name"`
	Err        *errcode.Error      `json:"error,omitempty"`
	ID         TopicID             `json:"id"`
	Internal   bool                `json:"internal,omitempty"`
	Settings   map[string]string   `json:"settings,omitempty"`
	Partitions []PartitionMetadata `json:"partitions,omitempty"`
	// MaxBatchBytes repeats that setting as a number, for producers.
	MaxBatchBytes int32 `json:"max_batch_bytes,omitempty"`
}

// PartitionMetadata says who holds a partition.
type PartitionMetadata struct {
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	// Offline says why there is no leader.
	Offline string `json:"offline,omitempty"`
	// MovingTo is set during a move. Copying are those of Replicas that it has added, and that are not yet in sync.
	MovingTo []int32 `json:"moving_to,omitempty"`
	Copying  []int32 `json:"copying,omitempty"`
}

// Times that a ListOffsetsRequest takes beside real ones.
const (
	TimeEnd   int64 = -1
	TimeStart int64 = -2
)

// ListOffsetsRequest asks leaders for the first committed offset at or after a time.
type ListOffsetsRequest struct {
	Partitions []OffsetQuery `json:"partitions"`
}

// OffsetQuery is one partition of a ListOffsetsRequest.
type OffsetQuery struct {
	PartitionID
	LeaderEpoch int32 `json:"leader_epoch"`
	TimeMillis  int64 `json:"time_ms"`
	// Uncommitted searches up to the high watermark, and not only to the stable offset.
	Uncommitted bool `json:"uncommitted,omitempty"`
}

// ListOffsetsReply is in the request's order.
type ListOffsetsReply struct {
	Partitions []FoundOffset `json:"partitions"`
}

// FoundOffset has the committed end and a TimeMillis of -1 if no record is so late.
type FoundOffset struct {
	Err        *errcode.Error `json:"error,omitempty"`
	Offset     int64          `json:"offset"`
	TimeMillis int64          `json:"time_ms"`
	// LeaderEpoch is the epoch in which Offset was, or will be, written.
	LeaderEpoch int32 `json:"leader_epoch"`
}

// InitProducerReply answers an Empty request to any broker.
type InitProducerReply struct {
	ProducerID int64 `json:"producer_id"`
}

// PartitionStatusRequest asks a leader how its partitions stand.
type PartitionStatusRequest struct {
	Partitions []PartitionID `json:"partitions"`
}

// PartitionStatusReply is in the request's order.
type PartitionStatusReply struct {
	Partitions []PartitionStatus `json:"partitions"`
}

// PartitionStatus is what only a partition's leader knows.
type PartitionStatus struct {
	Err           *errcode.Error `json:"error,omitempty"`
	StartOffset   int64          `json:"start_offset"`
	HighWatermark int64          `json:"high_watermark"`
	EndOffset     int64          `json:"end_offset"`
	Bytes         int64          `json:"bytes"`
	Lags          []ReplicaLag   `json:"lags"`
	// StableOffset is where the oldest of OpenTransactions begins, or else HighWatermark.
	// The first release sends neither, so with none open a client goes by HighWatermark.
	StableOffset     int64 `json:"stable_offset,omitempty"`
	OpenTransactions int   `json:"open_transactions,omitempty"`
	// Warnings tell of damage that the leader has yet to mend, and of replicas that differ from it.
	Warnings []string `json:"warnings,omitempty"`
}

// ReplicaLag is how many offsets a replica's synced end is behind the leader's end, or -1 if the leader does not know.
type ReplicaLag struct {
	Broker  int32 `json:"broker"`
	Offsets int64 `json:"offsets"`
}

// CreateTopicRequest goes to any broker, which answers with a TopicMetadata.
// A count of 0 means the default.
type CreateTopicRequest struct {
	Name         string            `json:"name"`
	Partitions   int32             `json:"partitions,omitempty"`
	Replicas     int32             `json:"replicas,omitempty"`
	Settings     map[string]string `json:"settings,omitempty"`
	ValidateOnly bool              `json:"validate_only,omitempty"`
	// ID, if set, makes a retry succeed where the first try already did.
	ID TopicID `json:"id,omitzero"`
	// Assignment, if set, has each partition's replicas, in place of the counts. It is for feature level 2.
	Assignment [][]int32 `json:"assignment,omitempty"`
	// Configs are as in AlterTopicRequest.
	Configs []ConfigChange `json:"configs,omitempty"`
}

// AlterTopicRequest goes to any broker, which answers with a TopicMetadata.
type AlterTopicRequest struct {
	Name string `json:"name"`
	// Partitions is the new count, which cannot be lower; 0 keeps it.
	Partitions int32 `json:"partitions,omitempty"`
	// Settings change; those in Reset go back to their defaults.
	Settings     map[string]string `json:"settings,omitempty"`
	Reset        []string          `json:"reset,omitempty"`
	ValidateOnly bool              `json:"validate_only,omitempty"`
	// Assignment, if set, has the replicas of each new partition. It is for feature level 2.
	Assignment [][]int32 `json:"assignment,omitempty"`
	// Configs apply after Settings. They are for feature level 2, as the first release ignores them.
	Configs []ConfigChange `json:"configs,omitempty"`
}

// ConfigChange is a change to a topic config, under Kafka's name and in Kafka's unit.
type ConfigChange struct {
	Name  string   `json:"name"`
	Op    ConfigOp `json:"op,omitempty"`
	Value string   `json:"value,omitempty"`
}

// ConfigOp has the numbers that Kafka gives to these operations.
type ConfigOp int8

// The last two are for a config whose value is a list.
const (
	ConfigSet ConfigOp = iota
	ConfigDelete
	ConfigAppend
	ConfigSubtract
)

// DeleteTopicRequest goes to any broker, which answers with Empty.
type DeleteTopicRequest struct {
	Name string `json:"name"`
	// ID, if set, spares a later topic of that name, and makes a retry succeed.
	ID TopicID `json:"id,omitzero"`
}

// TrimRequest asks a leader to remove the records before an offset.
type TrimRequest struct {
	PartitionID
	// BeforeOffset is at most the high watermark, for which TimeEnd may stand.
	BeforeOffset int64 `json:"before_offset"`
}

// TrimReply comes once the new start offset is checkpointed.
type TrimReply struct {
	StartOffset int64 `json:"start_offset"`
}

// RecoverRequest goes to any broker. It brings an offline partition back on
// its best replica, or without AcceptDataLoss only says what that would lose.
type RecoverRequest struct {
	Topic          string `json:"topic"`
	Partition      int32  `json:"partition"`
	AcceptDataLoss bool   `json:"accept_data_loss,omitempty"`
}

// RecoverReply describes a recovery, planned or done.
type RecoverReply struct {
	// Offline is why the partition had no leader.
	Offline string `json:"offline"`
	// Broker has the replica that is kept.
	Broker int32         `json:"broker"`
	Lost   []OffsetRange `json:"lost"`
	// Incomplete says that more may be lost: no running replica shows what was committed, or a log has lost its manifest.
	Incomplete bool `json:"incomplete,omitempty"`
	Applied    bool `json:"applied"`
	// AsidePath is where Broker keeps the bytes that it removed.
	AsidePath string `json:"aside_path,omitempty"`
}

// OffsetRange is the offsets from From up to, and not including, Until.
type OffsetRange struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}
