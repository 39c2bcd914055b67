package oracle

import (
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const readCommitted = 1

// transactor is a transactional producer. The scene's versions say which generation of the protocol it speaks.
type transactor struct {
	scene     *scene
	name      string
	id        int64
	epoch     int16
	sequences map[int32]int32
	// timeoutMillis is what its next claim asks for.
	timeoutMillis int32
}

func (s *scene) transactor(short string) *transactor {
	return (&transactor{scene: s, name: s.name(short), timeoutMillis: longMillis}).successor()
}

var verifying sync.Mutex

// verifyAlone keeps apart the requests that Kafka verifies with a transaction's coordinator. It
// would verify them in one call, and give all of them the errors of the first one's version.
func (s *scene) verifyAlone(request kmsg.Request) (done func()) {
	produce, isProduce := request.(*kmsg.ProduceRequest)
	if !s.side.isKafka || request.Key() != kmsg.TxnOffsetCommit.Int16() && (!isProduce || produce.TransactionID == nil) {
		return func() {}
	}
	verifying.Lock()
	return verifying.Unlock
}

// olderClient keeps the scene to the versions from before KIP-890.
func (s *scene) olderClient() {
	for api, newest := range map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4} {
		s.versions[api] = versionRange{s.versions[api].min, min(s.versions[api].max, newest)}
	}
}

// awaitTransactionCoordinators asks about enough ids to reach each partition of a single node's transaction log.
func (s *scene) awaitTransactionCoordinators() {
	for n := range 32 {
		x := &transactor{scene: s, name: fmt.Sprint("probe-", n)}
		s.until("the transaction coordinators have loaded", func() bool {
			return s.do(findCoordinator(1, x.name)).(*kmsg.FindCoordinatorResponse).Coordinators[0].ErrorCode == 0 &&
				errorName(x.described().ErrorCode) == "TRANSACTIONAL_ID_NOT_FOUND"
		})
	}
}

// successor takes the id over, and so fences x.
func (x *transactor) successor() *transactor {
	next := x.but(func(next *transactor) { next.id, next.epoch, next.sequences = -1, -1, map[int32]int32{} })
	x.scene.until("the transactional id is given", func() bool {
		response := x.scene.do(next.claim()).(*kmsg.InitProducerIDResponse)
		if response.ErrorCode == 0 {
			next.id, next.epoch = response.ProducerID, response.ProducerEpoch
		}
		return response.ErrorCode == 0
	})
	return next
}

// but returns a copy that differs.
func (x *transactor) but(edit func(*transactor)) *transactor { return edited(new(*x), edit) }

func (x *transactor) inEpoch(epoch int16) *transactor {
	return x.but(func(x *transactor) { x.epoch = epoch })
}

// impostors are x with one thing wrong each. Its epoch must be at least 2.
func (x *transactor) impostors(act func(who string, impostor *transactor)) {
	act("an old epoch", x.inEpoch(x.epoch-2))
	act("a future epoch", x.inEpoch(x.epoch+2))
	act("another producer id", x.but(func(x *transactor) { x.id = x.scene.transactor("other").id }))
	act("an unknown transactional id", x.but(func(x *transactor) { x.name += "-unknown" }))
	act("an empty transactional id", x.but(func(x *transactor) { x.name = "" }))
}

func (x *transactor) claim() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: &x.name, TransactionTimeoutMillis: x.timeoutMillis, ProducerID: x.id, ProducerEpoch: x.epoch}
}

func (x *transactor) add(wanted ...partitions) *kmsg.AddPartitionsToTxnRequest {
	request := &kmsg.AddPartitionsToTxnRequest{TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch}
	for _, w := range wanted {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: w.topic, Partitions: w.indexes})
	}
	return request
}

func (x *transactor) addGroup(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Group: group}
}

// produce has the sequence that is due.
func (x *transactor) produce(topic string, partition int32, b *batch) *kmsg.ProduceRequest {
	b.by(x.id, x.epoch, x.sequences[partition]).Attributes = transactionalBit
	return edited(x.scene.produce(topic, partition, b), func(r *kmsg.ProduceRequest) { r.TransactionID = &x.name })
}

// write stores a batch, and first adds its partition if the version needs that.
func (x *transactor) write(topic string, partition int32, b *batch) {
	s := x.scene
	if s.versionOf(kmsg.Produce) < 12 {
		s.succeed("add a partition", s.do(x.add(of(topic, partition)...)).(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode)
	}
	s.succeed("write in a transaction", s.do(x.produce(topic, partition, b)).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
	x.sequences[partition] += b.NumRecords
}

// holding turns a plain commit into one of x's transaction.
func (x *transactor) holding(commit *kmsg.OffsetCommitRequest) *kmsg.TxnOffsetCommitRequest {
	request := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch,
		Group: commit.Group, Generation: commit.Generation, MemberID: commit.MemberID, InstanceID: commit.InstanceID,
	}
	for _, topic := range commit.Topics {
		held := kmsg.TxnOffsetCommitRequestTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			held.Partitions = append(held.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata})
		}
		request.Topics = append(request.Topics, held)
	}
	return request
}

// enter adds a group, if the version needs that.
func (x *transactor) enter(group string) {
	if x.scene.versionOf(kmsg.TxnOffsetCommit) < 5 {
		x.scene.succeed("add a group", x.scene.do(x.addGroup(group)).(*kmsg.AddOffsetsToTxnResponse).ErrorCode)
	}
}

func (x *transactor) hold(group string, places ...place) {
	s := x.scene
	x.enter(group)
	s.succeed("commit in a transaction", s.do(x.holding(s.commit(group, places...))).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func (x *transactor) end(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.epoch, Commit: commit}
}

// follow takes the epoch that an EndTxn brought, and waits until all markers are written.
func (x *transactor) follow(response kmsg.Response) {
	if ended := response.(*kmsg.EndTxnResponse); ended.ErrorCode == 0 && ended.Version >= 5 {
		x.id, x.epoch, x.sequences = ended.ProducerID, ended.ProducerEpoch, map[int32]int32{}
	}
	x.scene.until("the markers are written", func() bool { return !strings.HasPrefix(x.described().State, "Prepare") })
}

func (x *transactor) finish(commit bool) {
	response := x.scene.do(x.end(commit))
	x.scene.succeed("end a transaction", response.(*kmsg.EndTxnResponse).ErrorCode)
	x.follow(response)
}

func (x *transactor) describe() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}}
}

func (x *transactor) described() kmsg.DescribeTransactionsResponseTransactionState {
	return x.scene.do(x.describe()).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

// readBoth compares a partition from an offset on, at both isolation levels.
func (s *scene) readBoth(step string, from place) {
	s.ask(step+", uncommitted", s.fetch(from))
	s.ask(step+", committed", edited(s.fetch(from), func(r *kmsg.FetchRequest) { r.IsolationLevel = readCommitted }))
}

func (s *scene) fetchStable(group string, wanted []partitions) *kmsg.OffsetFetchRequest {
	return edited(s.fetchOffsets(group, wanted), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true })
}
