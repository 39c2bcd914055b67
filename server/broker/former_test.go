package broker

import (
	"log/slog"
	"net"
	"os"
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
	said, err := os.Create(t.TempDir() + "/log")
	require.NoError(t, err)
	defer said.Close()
	m := startOnFaultyDisk(t, Config{Store: store, DialPeer: new(net.Dialer).DialContext, MaxLag: patience, Logger: slog.New(slog.NewTextHandler(said, nil))}, 1)
	defer m.close()
	m.createLed("model", 1, "1")
	elsewhere := tree.PartitionState{Replicas: []int32{2}, Leader: codec.Member{ID: 2, Epoch: 1}}
	topic := &zkmeta.Topic{ID: codec.NewTopicID(), Settings: m.View().Topics["model"].Settings, Partitions: []tree.PartitionState{elsewhere, elsewhere, elsewhere}}
	cluster := &Cluster{View: &zkmeta.View{Self: m.View().Self, Topics: map[string]*zkmeta.Topic{"orders": topic}}}

	const empty, written, placed = 0, 1, 2
	dir, kept := m.config.Dir, map[int32]bool{}
	for former := range cluster.formerLogs {
		log, err := dir.OpenLog(storage.Identity{Partition: former.id, Topic: "orders", Partitions: 3, Replicas: []int32{2, 1}, Settings: topic.Settings}, time.Now)
		require.NoError(t, err)
		if former.id.Index == placed {
			require.NoError(t, dir.StorePlacement(former.id, codec.Placement{Generation: 7, Replicas: []int32{1}}))
		}
		if former.id.Index != empty {
			require.NoError(t, log.StageCopy(codec.EmptyBatch(0, 1, 0, 0)))
			require.NoError(t, log.Write())
		}
		require.NoError(t, log.Close())
		require.NoError(t, m.removeFormerLog(former))
		kept[former.id.Index], err = dir.HasLog(former.id)
		require.NoError(t, err)
	}
	require.Equal(t, map[int32]bool{empty: false, written: true, placed: true}, kept)
	lines, err := os.ReadFile(said.Name())
	require.NoError(t, err)
	require.Regexp(t, `WARN msg="keeping a log .* partition=2 `, string(lines), "the partition went on without these records")
}
