package cluster

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

// No later write makes a new report, so the leader has to repeat the lost one by itself.
func TestAckArrivesThoughTheControllerDiedWithItsReport(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{})
	succeed(t, cluster, "", "topic", "create", "quiet", "--partitions", "3", "--replicas", "2", "--min-isr", "2")
	succeed(t, cluster, "", "cluster", "status", "--wait-healthy")
	controller := cluster.Broker(ask[codec.MetadataReply](greet(t, cluster.Broker(1)), codec.TypeMetadata, codec.MetadataRequest{}).Controller)
	topic := greet(t, controller).topic("quiet")
	index := slices.IndexFunc(topic.Partitions, func(p codec.PartitionMetadata) bool { return !slices.Contains(p.Replicas, controller.ID()) })
	require.NotEqual(t, -1, index, "the controller has a replica of each partition")
	id, leader := codec.PartitionID{Topic: topic.ID, Index: int32(index)}, cluster.Broker(topic.Partitions[index].Leader)
	succeed(t, cluster, "before\n", "produce", "quiet", "--partition", strconv.Itoa(index))
	writer, observer := greet(t, leader), greet(t, leader)

	require.NoError(t, controller.Pause())
	writer.produce(id, "waiting")
	// The leader reports once both replicas have the record. The connection's deadline bounds this wait.
	for lags := func(lag codec.ReplicaLag) bool { return lag.Offsets != 0 }; ; time.Sleep(pollInterval) {
		status := ask[codec.PartitionStatusReply](observer, codec.TypePartitionStatus, codec.PartitionStatusRequest{Partitions: []codec.PartitionID{id}}).Partitions[0]
		if status.EndOffset == 2 && !slices.ContainsFunc(status.Lags, lags) {
			break
		}
	}
	controller.Kill()

	offset, err := writer.ack()
	require.NoError(t, err)
	require.EqualValues(t, 1, offset)
}
