package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/server/session"
)

var transactionAPIs = []api{
	// Later versions are for Kafka's brokers among themselves.
	{kmsg.AddPartitionsToTxn, 0, 3, answer((*call).addPartitions)},
	{kmsg.AddOffsetsToTxn, 0, 4, answer((*call).addOffsets)},
	{kmsg.EndTxn, 0, 5, answer((*call).endTransaction)},
	{kmsg.TxnOffsetCommit, 0, 6, answer((*call).commitInTransaction)},
	{kmsg.WriteTxnMarkers, 1, 2, answer((*call).writeMarkers)},
	{kmsg.DescribeProducers, 0, 0, answer((*call).describeProducers)},
	{kmsg.DescribeTransactions, 0, 0, answer((*call).describeTransactions)},
	{kmsg.ListTransactions, 0, 2, answer((*call).listTransactions)},
}

// With these versions a client speaks the second generation of the protocol (KIP-890): each
// transaction has its own epoch, and a write adds its partition or group by itself.
const (
	enlistingProduceVersion = 12
	enlistingCommitVersion  = 5
	bumpingEndVersion       = 5
)

const never = 1<<15 - 1

// newerCodes has the version of each API from which its clients know PRODUCER_FENCED, and TRANSACTION_ABORTABLE.
var newerCodes = map[kmsg.Key]struct{ fenced, abortable int16 }{
	kmsg.Produce:            {never, 11},
	kmsg.InitProducerID:     {4, 5},
	kmsg.AddPartitionsToTxn: {2, 5},
	kmsg.AddOffsetsToTxn:    {2, 4},
	kmsg.EndTxn:             {2, 4},
	kmsg.TxnOffsetCommit:    {never, 4},
	kmsg.WriteTxnMarkers:    {never, never},
}

// knownAt replaces a code that a request's sender may not know with the one that Kafka had before.
func knownAt(h header, code errcode.Code) errcode.Code {
	switch {
	case code == errcode.FencedProducer && h.version < newerCodes[h.key].fenced:
		return errcode.StaleProducerEpoch
	case code == errcode.MustAbort && h.version < newerCodes[h.key].abortable:
		return errcode.InvalidTransactionState
	default:
		return code
	}
}

// forTransaction is for the requests to a transaction's coordinator.
func (c *call) forTransaction(code errcode.Code) errcode.Code {
	if code == errcode.ConcurrentTransactions {
		return code
	}
	return knownAt(c.header, forGroup(code))
}

// forVerified is for a partition's leader that had to ask a coordinator. Like Kafka, it
// reports that one's troubles with a code at which all producers retry, and keep their leader.
func forVerified(h header, code errcode.Code) errcode.Code {
	switch code {
	case errcode.ConcurrentTransactions, errcode.CoordinatorLoading, errcode.CoordinatorNotAvailable, errcode.NotCoordinator:
		return errcode.NotEnoughReplicas
	default:
		return knownAt(h, forProduce(code))
	}
}

// checkTransactions refuses with a code at which clients give up, and logs the remedy, which most replies have no room for.
func checkTransactions(s *session.Session) error {
	err := s.FeatureLevel().Require(feature.Level2, "a transaction")
	if err == nil {
		return nil
	}
	s.Warn(noTransactions)
	return errcode.Errorf(errTransactionsDenied, "%s", errcode.AsError(err).Message)
}

var errEmptyTransactionalID = errcode.Errorf(errcode.InvalidRequest, "the transactional id is empty; name it, or leave it out")

// checkTransactionalID comes first in each request that has one.
func (c *call) checkTransactionalID(id string) error {
	if id == "" {
		return errEmptyTransactionalID
	}
	return checkTransactions(c.Session)
}

func (c *call) hasTransactions() bool { return c.FeatureLevel() >= feature.Level2 }
