package codec

// Types of transactions, on the client port. The numbers are part of the protocol.
// None adds a partition to a transaction: a native batch does that by itself.
const (
	TypeFindTransactionCoordinator Type = 40
	TypeInitTransactions           Type = 41
	TypeEndTransaction             Type = 42
	TypeCommitOffsetsInTransaction Type = 43
	TypeListTransactions           Type = 44
	TypeDescribeTransaction        Type = 45
	TypeAbortTransaction           Type = 46
)
