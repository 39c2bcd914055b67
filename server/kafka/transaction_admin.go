package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/pattern"
)

// transactionStates are those that Kafka's filters may name. None of ours is ever in the last two.
var transactionStates = []string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "PrepareEpochFence", "Dead"}

var errForcedCommit = errcode.Errorf(errcode.InvalidRequest, "only its coordinator can commit a transaction; send EndTxn")

func (c *call) listTransactions(request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := kmsg.NewPtrListTransactionsResponse()
	regex := cmp.Or(orEmpty(request.TransactionalIDPattern), "(?s).*")
	var reply codec.ListTransactionsReply
	err := pattern.Check(regex)
	if err == nil && c.hasTransactions() {
		reply, err = c.ListTransactions(codec.Empty{})
	}
	if response.ErrorCode = c.code(forListGroups, err); err != nil {
		return response
	}
	states := distinct(request.StateFilters, itself)
	for _, state := range states {
		if !slices.Contains(transactionStates, state) {
			response.UnknownStateFilters = append(response.UnknownStateFilters, state)
		}
	}
	slices.Sort(states)
	slices.Sort(request.ProducerIDFilters)
	matches, nowMillis := pattern.Matcher(regex), time.Now().UnixMilli()
	for _, t := range reply.Transactions {
		oldEnough := request.DurationFilterMillis < 0 || nowMillis-t.StartMillis > request.DurationFilterMillis
		if oldEnough && passes(states, t.State) && passes(request.ProducerIDFilters, t.ID) && matches(t.TransactionalID) {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: t.TransactionalID, ProducerID: t.ID, TransactionState: t.State})
		}
	}
	return response
}

// passes reports whether a sorted filter is empty, or has the value.
func passes[T cmp.Ordered](filter []T, value T) bool {
	_, found := slices.BinarySearch(filter, value)
	return found || len(filter) == 0
}

func (c *call) describeTransactions(request *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	response := kmsg.NewPtrDescribeTransactionsResponse()
	for _, id := range distinct(request.TransactionalIDs, itself) {
		var t codec.TransactionDescription
		err := c.checkTransactionalID(id)
		if err == nil {
			t, err = c.DescribeTransaction(codec.TransactionRequest{TransactionalID: id})
		}
		described := kmsg.DescribeTransactionsResponseTransactionState{
			ErrorCode: c.code(forGroup, err), TransactionalID: id,
			State: t.State, TimeoutMillis: t.TimeoutMillis, StartTimestamp: t.StartMillis, ProducerID: t.ID, ProducerEpoch: t.Epoch,
		}
		slices.SortFunc(t.Partitions, func(a, b codec.TransactionPartition) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		for i, p := range t.Partitions {
			if i == 0 || p.Topic != t.Partitions[i-1].Topic {
				described.Topics = append(described.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: p.Topic})
			}
			last := &described.Topics[len(described.Topics)-1]
			last.Partitions = append(last.Partitions, p.Partition)
		}
		response.TransactionStates = append(response.TransactionStates, described)
	}
	return response
}

func (c *call) describeProducers(request *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	response := kmsg.NewPtrDescribeProducersResponse()
	for _, topic := range distinct(request.Topics, func(t kmsg.DescribeProducersRequestTopic) string { return t.Topic }) {
		described := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range distinct(topic.Partitions, func(index int32) int32 { return index }) {
			described.Partitions = append(described.Partitions, c.producersOf(topic.Topic, index))
		}
		response.Topics = append(response.Topics, described)
	}
	return response
}

func (c *call) producersOf(topic string, index int32) kmsg.DescribeProducersResponseTopicPartition {
	var producers []codec.ProducerState
	id, err := c.ResolveFor(codec.OpRead, topic, index)
	if err == nil {
		producers, err = c.DescribeProducers(id)
	}
	result := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: c.code(forProduce, err), ErrorMessage: message(err)}
	for _, p := range producers {
		result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastWriteMillis,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.FirstOffset,
		})
	}
	return result
}

// writeMarkers serves `kafka-transactions abort`. Kafka writes whatever marker it is told to, which can
// tear a transaction. This one aborts only a transaction that no coordinator is going to end.
func (c *call) writeMarkers(request *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	total := 0
	for _, marker := range request.Markers {
		for _, topic := range marker.Topics {
			total += len(topic.Partitions)
		}
	}
	refusal := cmp.Or(c.AuthorizeMarkers(), checkTransactions(c.Session), c.CheckPartitionCount(total))
	response := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, marker := range request.Markers {
		written := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			results := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				var id codec.PartitionID
				err := refusal
				if err == nil {
					id, err = c.ResolveOrphan(topic.Topic, index)
				}
				if err == nil && marker.Committed {
					err = errForcedCommit
				} else if err == nil {
					err = c.AbortOrphan(id, codec.Producer{ID: marker.ProducerID, Epoch: marker.ProducerEpoch})
				}
				results.Partitions = append(results.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: c.code(c.forMarker, err)})
			}
			written.Topics = append(written.Topics, results)
		}
		response.Markers = append(response.Markers, written)
	}
	return response
}

// forMarker uses the one code at which Kafka's admin client asks again.
func (c *call) forMarker(code errcode.Code) errcode.Code { return knownAt(c.header, forRead(code)) }
