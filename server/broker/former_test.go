package broker

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestOfAForgottenMoveOnlyALogWithNoRecordIsRemoved(t *testing.T) {
	store, err := zkmeta.OpenEmbedded(t.TempDir() + "/metadata.db")
	require.NoError(t, err)
	m := startOnFaultyDisk(t, Config{Store: store, DialPeer: new(net.Dialer).DialContext, MaxLag: patience, Logger: slog.New(slog.DiscardHandler)}, 1)
	defer m.close()
	m.createLed("model", 1, "1")
	elsewhere := tree.PartitionState{Replicas: []int32{2}, Leader: codec.Member{ID: 2, Epoch: 1}}
	topic := &zkmeta.Topic{ID: codec.NewTopicID(), Settings: m.View().Topics["model"].Settings, Partitions: []tree.PartitionState{elsewhere, elsewhere}}
	cluster := &Cluster{View: &zkmeta.View{Self: m.View().Self, Topics: map[string]*zkmeta.Topic{"orders": topic}}}

	dir, kept := m.config.Dir, map[int32]bool{}
	for former := range cluster.formerLogs {
		log, err := dir.OpenLog(storage.Identity{Partition: former.id, Topic: "orders", Partitions: 2, Replicas: []int32{2, 1}, Settings: topic.Settings}, time.Now)
		require.NoError(t, err)
		if former.id.Index == 1 {
			require.NoError(t, log.StageCopy(codec.EmptyBatch(0, 1, 0, 0)))
			require.NoError(t, log.Write())
		}
		require.NoError(t, log.Close())
		require.NoError(t, m.removeFormerLog(former))
		kept[former.id.Index], err = dir.HasLog(former.id)
		require.NoError(t, err)
	}
	require.Equal(t, map[int32]bool{0: false, 1: true}, kept)
}
