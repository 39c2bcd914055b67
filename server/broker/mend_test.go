package broker

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta"
)

func TestMendsThatHangHoldUpNoOther(t *testing.T) {
	store, err := zkmeta.OpenEmbedded(filepath.Join(t.TempDir(), "metadata.db"))
	require.NoError(t, err)
	m := startOnFaultyDisk(t, Config{Store: store, MaxLag: 2 * time.Second, Logger: slog.New(slog.DiscardHandler)}, 1)
	defer m.close()
	spoil := func(name string, partitions int32) codec.TopicID {
		topic, err := m.CreateTopic(t.Context(), codec.CreateTopicRequest{Name: name, Partitions: partitions, Replicas: 1})
		require.NoError(t, err)
		for index := range partitions {
			require.NoError(t, <-m.write(codec.PartitionID{Topic: topic.ID, Index: index}, codec.AcksAll, 1))
		}
		for _, path := range m.disk.Files("/data/topics/" + topic.ID.String()) {
			if strings.HasSuffix(path, ".log") {
				require.NoError(t, m.disk.SpoilSector(path, 0))
			}
		}
		for index := range partitions {
			p := m.Cluster().Partitions[codec.PartitionID{Topic: topic.ID, Index: index}]
			require.NoError(t, p.Scrub(nil, func(int) error { return nil }))
			require.NotZero(t, p.Status().Holes)
		}
		return topic.ID
	}
	held, release := m.calls.Hang(faultfs.ReadCall, spoil("stuck", maxMends).String())
	defer release()
	m.await("every mend to hang", func() bool { return held.Load() >= maxMends })

	other := codec.PartitionID{Topic: spoil("other", 1)}
	m.disk.HealSectors()
	m.await("the other mend", func() bool { return m.Cluster().Partitions[other].Status().Holes == 0 })
}
