package access

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// scene is a broker with a user alice, and something of each kind for her requests to name.
type scene struct {
	*broker
	admin wire

	topic, group, transactionalID string
	partition                     codec.PartitionID
	// unique is a name that no earlier row has had.
	unique string
	rows   int
}

func newScene(t testing.TB) *scene {
	b := start(t, securedConfig(t))
	require.NoError(t, b.dial("admin").CreateUser(t.Context(), "alice", password))
	s := &scene{broker: b, admin: b.native("admin"), transactionalID: "the-shop"}
	s.newTopic()
	s.newGroup()
	ask[codec.BrokerAddress](s.admin, codec.TypeFindTransactionCoordinator, codec.TransactionRequest{TransactionalID: s.transactionalID})
	s.producer()
	return s
}

func (s *scene) newName(kind string) string {
	s.rows++
	return fmt.Sprintf("%s-%04d", kind, s.rows)
}

// newTopic is for a row that uses its topic up.
func (s *scene) newTopic() {
	s.topic = s.newName("topic")
	s.partition.Topic = ask[codec.TopicMetadata](s.admin, codec.TypeCreateTopic, codec.CreateTopicRequest{Name: s.topic}).ID
}

// noTopic is for a row that creates one.
func (s *scene) noTopic() { s.topic = s.newName("topic") }

// newGroup has an offset in the topic.
func (s *scene) newGroup() {
	s.group = s.newName("group")
	ask[codec.BrokerAddress](s.admin, codec.TypeFindCoordinator, codec.GroupRequest{Group: s.group})
	ask[codec.Empty](s.admin, codec.TypeCommitOffsets, s.commit())
}

func (s *scene) outsider() codec.GroupMember {
	return codec.GroupMember{Group: s.group, Generation: codec.NoGeneration}
}

func (s *scene) commit() codec.CommitOffsetsRequest {
	return codec.CommitOffsetsRequest{GroupMember: s.outsider(), Offsets: []codec.GroupOffset{{Topic: s.topic, LeaderEpoch: codec.NoEpoch}}}
}

// producer is a new epoch of the transactional id, with nothing open.
func (s *scene) producer() codec.TransactionRef {
	request := codec.InitTransactionsRequest{TransactionalID: "the-shop", TimeoutMillis: 600_000}
	return codec.TransactionRef{TransactionalID: s.transactionalID, Producer: ask[codec.Producer](s.admin, codec.TypeInitTransactions, request)}
}

func batch(value string) codec.Batch {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(1_700_000_000_000, nil, []byte(value), nil)
	return builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
}

func batchOf(producer codec.Producer, sequence int32) codec.Batch {
	b := batch("in a transaction")
	b.SetProducer(producer.ID, producer.Epoch, sequence)
	b.SetTransactional(true)
	return b
}

func (s *scene) produce(b codec.Batch) []byte {
	request := codec.ProduceRequest{Partition: s.partition, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll}
	return append(request.AppendHead(nil), b...)
}

func (s *scene) fetch(waitMillis int32) []byte {
	request := codec.FetchRequest{
		MaxWaitMillis: waitMillis, MinBytes: 1, MaxBytes: 1 << 20,
		Partitions: []codec.FetchPartition{{Partition: s.partition, LeaderEpoch: codec.NoEpoch, MaxBytes: 1 << 20}},
	}
	return request.Append(nil)
}

// right is an operation on the scene's resource of one type.
type right struct {
	operation codec.Operation
	on        codec.ResourceType
}

func onTopic(operation codec.Operation) right   { return right{operation, codec.ResourceTopic} }
func onGroup(operation codec.Operation) right   { return right{operation, codec.ResourceGroup} }
func onID(operation codec.Operation) right      { return right{operation, codec.ResourceTransactionalID} }
func onCluster(operation codec.Operation) right { return right{operation, codec.ResourceCluster} }

func (s *scene) nameOf(kind codec.ResourceType) string {
	return map[codec.ResourceType]string{
		codec.ResourceTopic: s.topic, codec.ResourceGroup: s.group, codec.ResourceTransactionalID: s.transactionalID, codec.ResourceCluster: codec.ClusterName,
	}[kind]
}

func (s *scene) allowing(rights ...right) (acls []codec.ACL) {
	for _, r := range rights {
		acls = append(acls, codec.ACL{
			Resource: codec.Resource{Type: r.on, Name: s.nameOf(r.on)}, Pattern: codec.PatternLiteral,
			Principal: "User:alice", Host: codec.Wildcard, Operation: r.operation, Permission: codec.Allow,
		})
	}
	return acls
}

// setACLs leaves alice exactly these.
func (s *scene) setACLs(acls ...codec.ACL) {
	ask[codec.ACLs](s.admin, codec.TypeRemoveACLs, codec.RemoveACLsRequest{Filters: []codec.ACLFilter{{Principal: "User:alice"}}})
	ask[codec.Empty](s.admin, codec.TypeAddACLs, codec.ACLs{ACLs: acls})
}

// openTransaction leaves one open, with offsets of the group in it.
func (s *scene) openTransaction() {
	ask[codec.Empty](s.admin, codec.TypeCommitOffsetsInTransaction, codec.CommitOffsetsInTransactionRequest{Transaction: s.producer(), Commit: s.commit()})
}
