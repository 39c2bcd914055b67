package kafka_test

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// transactor is a transactional producer. Its id is also the name of its topic and its group.
type transactor struct {
	*session
	codec.Producer

	name     string
	sequence int32
}

// transactor creates the topic, with two partitions.
func (s *session) transactor(name string) *transactor {
	x := &transactor{session: s, name: s.createTopic(name, 2)}
	s.awaitCoordinator(name)
	s.until(func() bool {
		return ask[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: name}).ErrorCode == 0
	})
	return x.successor()
}

// successor takes the id over, and so fences x.
func (x *transactor) successor() *transactor {
	next := &transactor{session: x.session, name: x.name}
	x.until(func() bool {
		response := x.init(5, codec.Producer{ID: -1, Epoch: -1})
		next.Producer = codec.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
		return response.ErrorCode == 0
	})
	return next
}

func (x *transactor) init(version int16, current codec.Producer) *kmsg.InitProducerIDResponse {
	return ask[*kmsg.InitProducerIDResponse](x.session, &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: &x.name, TransactionTimeoutMillis: 600_000, ProducerID: current.ID, ProducerEpoch: current.Epoch,
	})
}

func (x *transactor) add(version int16, partitions ...int32) (codes []errcode.Code) {
	for _, p := range ask[*kmsg.AddPartitionsToTxnResponse](x.session, &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: x.name, ProducerID: x.ID, ProducerEpoch: x.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: x.name, Partitions: partitions}},
	}).Topics[0].Partitions {
		codes = append(codes, errcode.Code(p.ErrorCode))
	}
	return codes
}

func (x *transactor) addGroup(version int16) int16 {
	return ask[*kmsg.AddOffsetsToTxnResponse](x.session,
		&kmsg.AddOffsetsToTxnRequest{Version: version, TransactionalID: x.name, ProducerID: x.ID, ProducerEpoch: x.Epoch, Group: x.name}).ErrorCode
}

// write sends a record to partition 0.
func (x *transactor) write(version int16, value string) int16 {
	batch := batchOf(value)
	batch.SetProducer(x.ID, x.Epoch, x.sequence)
	batch.SetTransactional(true)
	request := produceRequest(version, x.name, batch)
	request.TransactionID, request.Topics[0].TopicID = &x.name, x.topicID(x.name)
	code := ask[*kmsg.ProduceResponse](x.session, request).Topics[0].Partitions[0].ErrorCode
	if code == 0 {
		x.sequence++
	}
	return code
}

// hold commits an offset in partition 0.
func (x *transactor) hold(version int16, offset int64) int16 {
	return ask[*kmsg.TxnOffsetCommitResponse](x.session, &kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: x.name, Group: x.name, ProducerID: x.ID, ProducerEpoch: x.Epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: x.name, TopicID: x.topicID(x.name), Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (x *transactor) end(version int16, commit bool) int16 {
	response := ask[*kmsg.EndTxnResponse](x.session,
		&kmsg.EndTxnRequest{Version: version, TransactionalID: x.name, ProducerID: x.ID, ProducerEpoch: x.Epoch, Commit: commit})
	if version >= 5 && response.ErrorCode == 0 {
		x.Producer, x.sequence = codec.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}, 0
	}
	return response.ErrorCode
}

// finish also waits for the markers.
func (x *transactor) finish(version int16, commit bool) {
	x.expectCode(errcode.OK, x.end(version, commit))
	want := map[bool]string{true: "CompleteCommit", false: "CompleteAbort"}[commit]
	x.until(func() bool { return x.described().State == want })
}

func (x *transactor) described() kmsg.DescribeTransactionsResponseTransactionState {
	return ask[*kmsg.DescribeTransactionsResponse](x.session, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}}).TransactionStates[0]
}

func (x *transactor) read(version int16, isolation int8) kmsg.FetchResponseTopicPartition {
	request := fetchRequest(version, x.name, 0)
	request.IsolationLevel, request.Topics[0].TopicID = isolation, x.topicID(x.name)
	return ask[*kmsg.FetchResponse](x.session, request).Topics[0].Partitions[0]
}

// stableOffset returns the group's offset in partition 0, from a version that can ask for a stable one.
func (x *transactor) stableOffset(version int16) (int64, errcode.Code) {
	response := ask[*kmsg.OffsetFetchResponse](x.session, &kmsg.OffsetFetchRequest{
		Version: version, RequireStable: true, Group: x.name, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: x.name, Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: x.name, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: x.name, TopicID: x.topicID(x.name), Partitions: []int32{0}}},
		}},
	})
	if version < 8 {
		return response.Topics[0].Partitions[0].Offset, errcode.Code(response.Topics[0].Partitions[0].ErrorCode)
	}
	return response.Groups[0].Topics[0].Partitions[0].Offset, errcode.Code(response.Groups[0].Topics[0].Partitions[0].ErrorCode)
}

// from returns the newer code from a version on.
func from(first, version int16, newer, older errcode.Code) errcode.Code {
	if version >= first {
		return newer
	}
	return older
}
