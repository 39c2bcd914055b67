package codec

// Types for placing replicas. The numbers are part of the protocol.
const (
	TypeLoads      Type = 75
	TypePlan       Type = 76
	TypeAlterMoves Type = 77
	TypeUndrain    Type = 78
	TypeForget     Type = 79

	// TypeUsage is for the peer port.
	TypeUsage Type = 120
)

// Unknown stands for a size or a time that no broker has told.
const Unknown int64 = -1

// LoadsReply answers an Empty request to any broker: what each broker holds, and what is moving.
type LoadsReply struct {
	// Brokers are in the order of their ids. One that is down is listed while it holds replicas or is drained.
	Brokers []BrokerLoad `json:"brokers"`
	// Moves are in the order of topic and partition.
	Moves []MoveStatus `json:"moves"`
	// BytesLeft, BytesPerSecond and MillisLeft are of all moves together.
	BytesLeft      int64 `json:"bytes_left"`
	BytesPerSecond int64 `json:"bytes_per_second"`
	MillisLeft     int64 `json:"time_left_ms"`
	// Yielding counts the partitions whose preferred leader is in sync, and has yet to take the lead.
	Yielding int `json:"yielding,omitempty"`
}

// BrokerLoad is what one broker holds.
type BrokerLoad struct {
	ID      int32  `json:"id"`
	Rack    string `json:"rack,omitempty"`
	Live    bool   `json:"live"`
	Drained bool   `json:"drained"`
	// Replicas counts partitions. Leaders counts those that it leads, or in a plan those that prefer it.
	Replicas   int   `json:"replicas"`
	Leaders    int   `json:"leaders"`
	Bytes      int64 `json:"bytes"`
	FreeBytes  int64 `json:"free_bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// States of a move, beside those that say what it waits for.
const (
	MoveQueued  = "queued"
	MoveCopying = "copying"
	// MoveFinishing has its copies, of which one is read and checked before the old replicas go.
	MoveFinishing = "finishing"
)

// MoveStatus is a move, planned or under way.
type MoveStatus struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	// State is empty in a plan.
	State string `json:"state,omitempty"`
	// Bytes is all that it copies, summed over the new replicas.
	Bytes     int64 `json:"bytes"`
	BytesLeft int64 `json:"bytes_left"`
	// LogBytes is the size of one replica.
	LogBytes int64 `json:"log_bytes"`
	// RateBytes is the rate in force, Unpaced, or DefaultRate if no leader has told it.
	RateBytes int64 `json:"rate_bytes,omitempty"`
}

// PlanRequest asks any broker to plan moves and start them: all, or none. It has one goal.
type PlanRequest struct {
	Rebalance bool `json:"rebalance,omitempty"`
	// Drain is a broker's id.
	Drain    int32           `json:"drain,omitempty"`
	Replicas *ReplicaCount   `json:"replicas,omitempty"`
	Moves    []PartitionMove `json:"moves,omitempty"`
	// RateBytes is as in MoveRequest. With Rebalance and Drain it goes for their moves under way too.
	RateBytes int64 `json:"rate_bytes,omitempty"`
	DryRun    bool  `json:"dry_run,omitempty"`
}

// ReplicaCount is how many replicas each partition of a topic is to have.
type ReplicaCount struct {
	Topic string `json:"topic"`
	Count int32  `json:"count"`
}

// PlanReply describes a plan.
type PlanReply struct {
	// Moves includes those under way that serve the same goal, so a repeat gets the same answer.
	Moves []MoveStatus `json:"moves"`
	// Before and After list the same brokers.
	Before []BrokerLoad `json:"before"`
	After  []BrokerLoad `json:"after"`
	// Notes tell people what the plan leaves undone, and why.
	Notes []string `json:"notes,omitempty"`
}

// AlterMovesRequest cancels or re-paces the moves under way. Its reply is the LoadsReply from before that.
type AlterMovesRequest struct {
	Cancel    bool  `json:"cancel,omitempty"`
	RateBytes int64 `json:"rate_bytes,omitempty"`
}

// UndrainRequest lets a broker take replicas again. Its reply is Empty.
type UndrainRequest struct {
	Broker int32 `json:"broker"`
}

// ForgetRequest makes the cluster stop waiting for a broker.
type ForgetRequest struct {
	Broker int32 `json:"broker"`
	// DropReplicas gives up those that a dead broker still has.
	DropReplicas bool `json:"drop_replicas,omitempty"`
	DryRun       bool `json:"dry_run,omitempty"`
}

// ForgetReply says what forgetting did, or would do.
type ForgetReply struct {
	Live bool `json:"live"`
	// DroppedReplicas are of the ShortTopics.
	DroppedReplicas int      `json:"dropped_replicas"`
	ShortTopics     []string `json:"short_topics,omitempty"`
	// DeletedTopics counts those that waited for the broker to remove its files.
	DeletedTopics int `json:"deleted_topics"`
}

// DirectiveChange asks the controller for one change to what operators have said about placement.
type DirectiveChange struct {
	Drain   int32          `json:"drain,omitempty"`
	Undrain int32          `json:"undrain,omitempty"`
	Forget  *ForgetRequest `json:"forget,omitempty"`
	// Rejoin says that a forgotten broker is back, and has removed its logs.
	Rejoin *Member `json:"rejoin,omitempty"`
	// ThrottleBytes is as in tree.Directives.
	ThrottleBytes *int64 `json:"throttle_bytes,omitempty"`
}

// UsageRequest asks another broker about its disk and its moves.
type UsageRequest struct {
	// AllLogs asks for the logs that are not moving too.
	AllLogs bool `json:"all_logs,omitempty"`
}

// Usage answers a UsageRequest.
type Usage struct {
	// Bytes is the size of all logs.
	Bytes      int64      `json:"bytes"`
	FreeBytes  int64      `json:"free_bytes"`
	TotalBytes int64      `json:"total_bytes"`
	Logs       []LogUsage `json:"logs"`
	// MoveBytesPerSecond is how fast it has lately copied the partitions that it leads.
	MoveBytesPerSecond int64 `json:"move_bytes_per_second"`
}

// LogUsage is one replica. Only a leader has a Move.
type LogUsage struct {
	PartitionID
	Bytes int64         `json:"bytes"`
	Move  *MoveProgress `json:"move,omitempty"`
}
