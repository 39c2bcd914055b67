package broker

import (
	"log/slog"
	"maps"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

type watcherFunc func()

func (f watcherFunc) Changed() { f() }

// Its refusals are written as its role ends, which is before the view is published.
func TestAReplicaThatStopsLeadingCanNameItsSuccessorAtOnce(t *testing.T) {
	store, err := zkmeta.OpenEmbedded(t.TempDir() + "/metadata.db")
	require.NoError(t, err)
	m := startOnFaultyDisk(t, Config{Store: store, DialPeer: new(net.Dialer).DialContext, MaxLag: patience, Logger: slog.New(slog.DiscardHandler)}, 1)
	defer m.close()
	id := m.createLed("orders", 1, "1")
	require.NoError(t, <-m.write(id, codec.AcksAll, 1))

	successor := zkmeta.Broker{Member: codec.Member{ID: 2, Epoch: 1}, Addresses: []string{"broker:2"}}
	view, topic := *m.View(), *m.View().Topics["orders"]
	topic.Partitions = slices.Clone(topic.Partitions)
	state := &topic.Partitions[0]
	state.Replicas, state.Leader, state.LeaderEpoch = []int32{2, 1}, successor.Member, state.LeaderEpoch+1
	view.Brokers, view.Topics = maps.Clone(view.Brokers), map[string]*zkmeta.Topic{"orders": &topic}
	view.Brokers[successor.ID] = successor

	named := make(chan int32, 1)
	var watcher replica.Watcher = new(watcherFunc(func() {
		leader, _, _ := m.Leader(id, 0)
		select {
		case named <- leader.ID:
		default:
		}
	}))
	m.Cluster().Partitions[id].Watch(watcher)
	m.applyView(&view)
	require.Equal(t, successor.ID, <-named)
}
