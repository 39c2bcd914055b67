package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

const (
	errNotAttempted errcode.Code = 55

	// commitByTopicIDVersion of TxnOffsetCommit also brings the errors of the consumer protocol.
	commitByTopicIDVersion = 6
)

var noProducer = codec.Producer{ID: codec.NoProducer, Epoch: -1}

func transactionOf(transactionalID string, producerID int64, epoch int16) codec.TransactionRef {
	return codec.TransactionRef{TransactionalID: transactionalID, Producer: codec.Producer{ID: producerID, Epoch: epoch}}
}

// addPartitions adds all or none. If one is unknown, the others say that they were not tried.
func (c *call) addPartitions(request *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	add := codec.AddToTransactionRequest{TransactionRef: transactionOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch)}
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	denied := c.Authorize(codec.OpWrite, session.TransactionalID(add.TransactionalID))
	err := denied
	for _, topic := range request.Topics {
		results := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			var id codec.PartitionID
			var unknown error
			if denied == nil {
				id, unknown = c.resolveParticipant(topic.Topic, index)
			}
			if add.Partitions = append(add.Partitions, id); unknown != nil {
				err = errNotAttempted
			}
			results.Partitions = append(results.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: c.code(forRead, unknown)})
		}
		if len(results.Partitions) > 0 {
			response.Topics = append(response.Topics, results)
		}
	}
	if err = cmp.Or(err, c.checkTransactionalID(add.TransactionalID)); err == nil {
		add.Partitions = distinct(add.Partitions, func(id codec.PartitionID) codec.PartitionID { return id })
		_, err = c.AddToTransaction(add)
	}
	code := c.code(c.forTransaction, err)
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].ErrorCode = cmp.Or(topic.Partitions[i].ErrorCode, code)
		}
	}
	return response
}

func (c *call) resolveParticipant(topic string, index int32) (codec.PartitionID, error) {
	id, err := c.ResolveAfresh(codec.OpWrite, topic, index)
	if err != nil {
		return id, err
	}
	if errors.Is(c.CheckParticipant(id), errcode.InvalidTopic) { // It is internal.
		return id, errcode.TopicDenied
	}
	return id, nil
}

func (c *call) addOffsets(request *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	err := c.checkTransactionalID(request.TransactionalID)
	if err == nil {
		_, err = c.AddToTransaction(codec.AddToTransactionRequest{
			TransactionRef: transactionOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch), Groups: []string{request.Group},
		})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: c.code(c.forTransaction, err)}
}

func (c *call) endTransaction(request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	var next codec.Producer
	err := c.checkTransactionalID(request.TransactionalID)
	if err == nil {
		next, err = c.EndTransaction(codec.EndTransactionRequest{
			TransactionRef: transactionOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch),
			Commit:         request.Commit, KeepEpoch: request.Version < bumpingEndVersion,
		})
	}
	if err != nil {
		next = noProducer
	}
	return &kmsg.EndTxnResponse{ErrorCode: c.code(c.forTransaction, err), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}

// commitInTransaction leaves the partitions at fault out, as offsetCommit does.
func (c *call) commitInTransaction(request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	commit := codec.CommitOffsetsRequest{
		GroupMember:  member(request.Group, request.MemberID, request.InstanceID, request.Generation),
		MemberEpochs: request.Version >= commitByTopicIDVersion,
	}
	denied := c.Authorize(codec.OpWrite, session.TransactionalID(request.TransactionalID))
	if denied == nil {
		denied = c.Authorize(codec.OpRead, session.Group(request.Group))
	}
	response := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, topic := range request.Topics {
		results := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		name, topicErr := topic.Topic, error(nil)
		if request.Version >= commitByTopicIDVersion {
			name, topicErr = c.TopicByID(topic.TopicID)
		}
		for _, p := range topic.Partitions {
			offset := codec.GroupOffset{Topic: name, TopicID: topic.TopicID, Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: orEmpty(p.Metadata)}
			code := c.code(forCommit, c.addOffset(&commit, offset, cmp.Or(denied, topicErr)))
			results.Partitions = append(results.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		response.Topics = append(response.Topics, results)
	}
	err := c.checkTransactionalID(request.TransactionalID)
	if err == nil && len(commit.Offsets) > 0 {
		_, err = c.CommitOffsetsInTransaction(codec.CommitOffsetsInTransactionRequest{
			Transaction: transactionOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch),
			Commit:      commit, Added: request.Version < enlistingCommitVersion,
		})
	}
	code := c.code(c.forTransactionalCommit, err)
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].ErrorCode = cmp.Or(topic.Partitions[i].ErrorCode, code)
		}
	}
	return response
}

func (c *call) forTransactionalCommit(code errcode.Code) errcode.Code {
	switch code = knownAt(c.header, forCommit(code)); {
	case code == errcode.StaleMemberEpoch && c.header.version < commitByTopicIDVersion:
		return errcode.IllegalGeneration
	case code == errcode.CoordinatorLoading && c.header.version < 2: // Clients of that age give up at it.
		return errcode.CoordinatorNotAvailable
	default:
		return code
	}
}
