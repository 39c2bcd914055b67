package codec

// Member is one registration of a broker. Leadership and a place in the ISR
// belong to a Member, so neither outlives a restart or an expired session.
type Member struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
}

// NoMember stands where there is no leader or controller.
var NoMember = Member{ID: NoBroker}

// Checkpoint is a partition's commit point: offsets below Offset are committed.
type Checkpoint struct {
	Offset int64 `json:"offset"`
	// Epoch is the leader epoch of the record before Offset, or NoEpoch at 0.
	Epoch       int32 `json:"epoch"`
	StartOffset int64 `json:"start_offset"`
}

// Report is a leader's word to the controller. It is repeated until a
// Confirmation covers it, so it may arrive late, twice or out of order.
type Report struct {
	Partition   PartitionID
	Leader      Member
	LeaderEpoch int32
	// Watermark is the checkpoint that the leader asks for.
	Watermark Checkpoint
	// ProposedISR, unless empty, is to replace the ISR of version ISRVersion.
	ProposedISR []Member
	ISRVersion  int32
	// Resign asks for an election, after Watermark is written.
	Resign bool
}

// Confirmation answers a Report with what the store now holds. A refused
// Report gets one too, whose LeaderEpoch is NoEpoch.
type Confirmation struct {
	Partition   PartitionID
	LeaderEpoch int32
	Checkpoint  Checkpoint
	ISR         []Member
	ISRVersion  int32
}

// Salvage says what a Probe does about damage in the log.
type Salvage int8

const (
	// SalvageNone leaves the log alone.
	SalvageNone Salvage = iota
	// SalvagePlan reads the whole log, and answers as if SalvageApply had run.
	SalvagePlan
	// SalvageApply moves the damaged bytes aside and keeps the rest.
	SalvageApply
	// GiveUpPlan asks a leader which of its offsets are damaged on every replica.
	GiveUpPlan
	// GiveUpApply has it make gaps of them.
	GiveUpApply
)

// KeepsLeader reports whether s is for a partition that is not offline.
func (s Salvage) KeepsLeader() bool { return s == GiveUpPlan || s == GiveUpApply }

// Probe asks a replica where its synced log stands.
type Probe struct {
	Partition  PartitionID `json:"partition"`
	Checkpoint Checkpoint  `json:"checkpoint"`
	Salvage    Salvage     `json:"salvage,omitempty"`
	// Generation is the partition's. A replica that knows only an earlier one does not
	// answer, since it may be about to remove its log.
	Generation int64 `json:"generation,omitempty"`
	Vouch      Vouch `json:"vouch,omitempty"`
}

// ProbeResult answers a Probe.
type ProbeResult struct {
	Partition PartitionID `json:"partition"`
	Replica   Member      `json:"replica"`
	// Checkpoint repeats the Probe's, which is what Holds speaks of.
	Checkpoint Checkpoint `json:"checkpoint"`
	Holds      bool       `json:"holds"`
	// Log has the log's start, its end, and the epoch of its last record.
	Log Checkpoint `json:"log"`
	// Epochs is the log's epoch history.
	Epochs []EpochStart `json:"epochs,omitempty"`
	// LowestMinISR, unless 0, is the lowest min-isr under which the log has had records.
	LowestMinISR int32 `json:"lowest_min_isr,omitempty"`
	// Partial says that the log is being copied anew, and may once have had more.
	Partial bool `json:"partial,omitempty"`
	// Reluctant replicas are stopping or out of space: they lead only if no other can.
	Reluctant bool `json:"reluctant,omitempty"`
	// Fault is why this replica cannot lead, such as damage with its file and position.
	Fault string `json:"fault,omitempty"`
	// Vanished is for a single broker's log that is gone, of which nobody knows the end.
	Vanished bool `json:"vanished,omitempty"`
	// Unsure says that another replica may have what a salvage would give up. Fault says why.
	Unsure bool `json:"unsure,omitempty"`
	// Damage describes a leader's first hole, in answer to GiveUpPlan or GiveUpApply.
	Damage string `json:"damage,omitempty"`
	// Lost and AsidePath describe a salvage.
	Lost      []OffsetRange `json:"lost,omitempty"`
	AsidePath string        `json:"aside_path,omitempty"`
	// Incomplete says that a salvage may lose more than Lost.
	Incomplete bool `json:"incomplete,omitempty"`
	// Later is the placement on the replica's disk, if its generation is above the Probe's.
	Later *Placement `json:"later,omitempty"`
}

// EpochStart is the first offset written in a leader epoch.
type EpochStart struct {
	Epoch  int32 `json:"epoch"`
	Offset int64 `json:"offset"`
}

// ControlRequest is a broker's request to the controller. One field is set.
type ControlRequest struct {
	CreateTopic *CreateTopicRequest `json:"create_topic,omitempty"`
	AlterTopic  *AlterTopicRequest  `json:"alter_topic,omitempty"`
	DeleteTopic *DeleteTopicRequest `json:"delete_topic,omitempty"`
	Recover     *RecoverRequest     `json:"recover,omitempty"`
	Move        *MoveRequest        `json:"move,omitempty"`
	Directive   *DirectiveChange    `json:"directive,omitempty"`
	// Removed says that a broker no longer has files of these deleted topics.
	Removed *RemovedTopics `json:"removed,omitempty"`
	// ProducerIDs asks for a block of ids that nobody had before.
	ProducerIDs bool `json:"producer_ids,omitempty"`
	// Upgrade raises the feature level.
	Upgrade bool `json:"upgrade,omitempty"`
}

// RemovedTopics lets the controller forget topics once no broker has their files.
type RemovedTopics struct {
	Broker int32     `json:"broker"`
	Topics []TopicID `json:"topics"`
}

// ControlReply has the fields that its request calls for.
type ControlReply struct {
	// Topic is the topic as created or altered, or as it would be.
	Topic           TopicMetadata `json:"topic,omitzero"`
	Recover         RecoverReply  `json:"recover,omitzero"`
	Upgrade         UpgradeReply  `json:"upgrade,omitzero"`
	Forget          ForgetReply   `json:"forget,omitzero"`
	FirstProducerID int64         `json:"first_producer_id,omitempty"`
	ProducerIDCount int64         `json:"producer_id_count,omitempty"`
}
