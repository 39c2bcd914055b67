package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
)

const servedRecords = `echolog_records_out_total{topic="orders"}`

func (f *fleet) franz(options ...kgo.Opt) *kgo.Client {
	franz, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.addrs()...), kgo.AlwaysRetryEOF())...)
	require.NoError(f.t, err)
	f.t.Cleanup(franz.Close)
	return franz
}

// rackReaders are a consumer of each protocol in rack b.
type rackReaders struct {
	*fleet
	ctx    context.Context
	native *client.Consumer
	kafka  *kgo.Client
}

func (r rackReaders) expect(want ...string) {
	r.t.Helper()
	var native, kafka []string
	for len(native) < len(want) {
		records, err := r.native.Poll(r.ctx, 0)
		require.NoError(r.t, err)
		for _, record := range records {
			native = append(native, string(record.Value))
		}
	}
	for len(kafka) < len(want) {
		fetches := r.kafka.PollFetches(r.ctx)
		require.NoError(r.t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { kafka = append(kafka, string(record.Value)) })
	}
	require.Equal(r.t, want, native)
	require.Equal(r.t, want, kafka)
}

func readWithinRacks(f *fleet) {
	t := f.t
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// With heartbeats this far apart, a follower hears of a commit in time only if its leader sends that at once.
	f.flags = []string{"--replica-lag", "1h"}
	f.start("abc")
	admin, c := f.franz(), f.dial()
	created, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: "orders", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1, 2, 3}}},
	}}}).RequestWith(ctx, admin)
	require.NoError(t, err)
	require.Zero(t, created.Topics[0].ErrorCode)
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, admin)
	require.NoError(t, err)
	require.Equal(t, "b", *metadata.Brokers[1].Rack)
	produce := func(values ...string) { require.Zero(t, f.try(strings.Join(values, "\n"), "produce orders").ExitCode) }

	produce("a", "b")
	require.Equal(t, "a\nb\n", f.try("", "consume orders --rack b").Stdout)
	require.EqualValues(t, 2, f.metric(2, servedRecords))
	r := rackReaders{fleet: f, ctx: ctx, kafka: f.franz(
		kgo.Rack("b"), kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500*time.Millisecond),
	)}
	r.native, err = c.NewConsumer(client.ConsumerConfig{Rack: "b"})
	require.NoError(t, err)
	require.NoError(t, r.native.Subscribe(ctx, "orders", client.Start()))
	r.expect("a", "b")
	produce("c")
	r.expect("c")

	transactor, err := c.NewTransactionalProducer(ctx, client.TransactionConfig{TransactionalID: "ledger"})
	require.NoError(t, err)
	open := func(value string) *client.Transaction {
		transaction, err := transactor.Begin(ctx)
		require.NoError(t, err)
		stored := make(chan error, 1)
		require.NoError(t, transaction.SendTo(ctx, "orders", 0, &client.Record{Value: []byte(value)}, func(_ client.Ack, err error) { stored <- err }))
		require.NoError(t, <-stored)
		return transaction
	}
	transaction := open("aborted")
	produce("d")
	f.await("the follower holds committed readers back", func() bool {
		p := f.fetchAt(ctx, admin, 2, "b", 3)
		return p.HighWatermark == 5 && p.LastStableOffset == 3 && len(p.RecordBatches) == 0
	})
	require.NoError(t, transaction.Abort(ctx))
	require.NoError(t, open("committed").Commit(ctx))
	require.NoError(t, transactor.Close(ctx))
	r.expect("d", "committed")
	require.Zero(t, f.metric(1, servedRecords), "the leader has served nothing")

	// Only a leader says that an offset is out of range.
	require.EqualValues(t, 2, f.fetchAt(ctx, admin, 1, "b", 0).PreferredReadReplica)
	require.EqualValues(t, -1, f.fetchAt(ctx, admin, 1, "elsewhere", 0).PreferredReadReplica)
	ahead := f.fetchAt(ctx, admin, 2, "b", 100)
	require.Equal(t, []int32{0, 1}, []int32{int32(ahead.ErrorCode), ahead.PreferredReadReplica})
	require.Equal(t, kerr.OffsetOutOfRange.Code, f.fetchAt(ctx, admin, 1, "b", 100).ErrorCode)
	require.Equal(t, kerr.NotLeaderForPartition.Code, f.fetchAt(ctx, admin, 2, "", 0).ErrorCode)

	// The replica in their rack goes, and the readers go on at the leader.
	reassign := func(to []int32) int16 {
		request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: "orders", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: to}}}}
		response, err := request.RequestWith(ctx, admin)
		require.NoError(t, err)
		return response.Topics[0].Partitions[0].ErrorCode
	}
	require.Zero(t, reassign([]int32{1, 3}))
	f.run("cluster moves --wait")
	produce("e")
	r.expect("e")
	require.Positive(t, f.metric(1, servedRecords))

	// It comes back and is read again, until its broker dies.
	require.Zero(t, reassign([]int32{1, 2, 3}))
	f.run("cluster moves --wait")
	f.await("both read from the follower", func() bool {
		served := f.metric(1, servedRecords)
		produce("f")
		r.expect("f")
		return f.metric(1, servedRecords) == served
	})
	f.brokers[2].Kill()
	produce("g")
	r.expect("g")
}

// fetchAt asks one broker for committed records, and follows no redirection.
func (f *fleet) fetchAt(ctx context.Context, franz *kgo.Client, broker int, rack string, offset int64) kmsg.FetchResponseTopicPartition {
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}}).RequestWith(ctx, franz)
	require.NoError(f.t, err)
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	request.Rack, request.IsolationLevel = rack, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: "orders", TopicID: metadata.Topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, franz.Broker(broker))
	require.NoError(f.t, err)
	return response.Topics[0].Partitions[0]
}
