package codec

// Producer is one epoch of a producer id.
type Producer struct {
	ID    int64 `json:"producer_id"`
	Epoch int16 `json:"producer_epoch"`
}

// Marker ends a transaction in one of its partitions or groups.
type Marker struct {
	Producer
	// Number counts a producer id's transactions from 1, so that a late marker cannot end the next.
	Number           int64 `json:"number"`
	Commit           bool  `json:"commit"`
	CoordinatorEpoch int32 `json:"coordinator_epoch"`
}

// OpenTransaction is a transaction that has records in a partition, and no marker yet.
type OpenTransaction struct {
	Partition PartitionID `json:"partition"`
	Producer
	FirstOffset int64 `json:"first_offset"`
	// SinceMillis is when the replica wrote the first batch, by its own clock.
	SinceMillis int64 `json:"since_ms"`
}

// AbortedRange says that a producer's batches from FirstOffset to its next marker are aborted.
type AbortedRange struct {
	ProducerID  int64
	FirstOffset int64
}

// ProducerState is what a partition remembers of a producer.
type ProducerState struct {
	Producer
	LastSequence    int32
	LastWriteMillis int64
	// CoordinatorEpoch is that of its last marker, or NoEpoch.
	CoordinatorEpoch int32
	// FirstOffset is that of its open transaction, or NoOffset.
	FirstOffset int64
}

// PendingOffsets says that a group holds offsets for a transaction that has not ended.
type PendingOffsets struct {
	Group string
	Producer
	Number      int64
	SinceMillis int64
}

// InitTransactionsRequest gives a transactional id to its caller, and fences whoever had it.
type InitTransactionsRequest struct {
	TransactionalID string `json:"transactional_id"`
	TimeoutMillis   int32  `json:"timeout_ms"`
	// Current, if set, is the caller's own epoch: it asks for the next, and must not fence a successor.
	Current *Producer `json:"current,omitempty"`
}

// TransactionRef names the transaction that a producer has under way.
type TransactionRef struct {
	TransactionalID string `json:"transactional_id"`
	Producer
}

// AddToTransactionRequest makes partitions and groups part of a transaction, and begins it if need be.
type AddToTransactionRequest struct {
	TransactionRef
	Partitions []PartitionID `json:"partitions,omitempty"`
	Groups     []string      `json:"groups,omitempty"`
}

// EndTransactionRequest commits or aborts. Its reply is the Producer to go on as.
type EndTransactionRequest struct {
	TransactionRef
	Commit bool `json:"commit"`
	// KeepEpoch is for Kafka's clients from before KIP-890, whose transactions share an epoch.
	KeepEpoch bool `json:"-"`
}

// CommitOffsetsInTransactionRequest commits offsets that take effect if their transaction commits.
type CommitOffsetsInTransactionRequest struct {
	Transaction TransactionRef       `json:"transaction"`
	Commit      CommitOffsetsRequest `json:"commit"`
	// Added is for Kafka's clients from before KIP-890, which must have added the group themselves.
	Added bool `json:"-"`
}

// TransactionRequest names a transactional id.
type TransactionRequest struct {
	TransactionalID string `json:"transactional_id"`
}

// TransactionDescription is a transactional id and its latest transaction.
type TransactionDescription struct {
	TransactionRef
	// State is Empty, Ongoing, PrepareCommit, PrepareAbort, CompleteCommit or CompleteAbort.
	State         string `json:"state"`
	TimeoutMillis int32  `json:"timeout_ms"`
	// StartMillis is -1 if no transaction has begun.
	StartMillis int64 `json:"start_ms"`
	// Partitions and Groups have yet to get their markers. A listing leaves them out.
	Partitions []TransactionPartition `json:"partitions,omitempty"`
	Groups     []string               `json:"groups,omitempty"`
}

// TransactionPartition is a partition of a described transaction.
type TransactionPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// ListTransactionsReply has the transactional ids that one broker coordinates.
type ListTransactionsReply struct {
	Transactions []TransactionDescription `json:"transactions"`
}
