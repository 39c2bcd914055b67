package tree_test

import (
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

var (
	ordersID, deletedID = codec.TopicID{0xa1}, codec.TopicID{0xd2}
	first, second       = codec.Member{ID: 1, Epoch: 1 << 32}, codec.Member{ID: 2, Epoch: 77}
	checkpoints         = []codec.Checkpoint{{Offset: 1 << 40, Epoch: 3, StartOffset: 500}, {Epoch: codec.NoEpoch}, {Offset: 9}}
	states              = []tree.PartitionState{
		{Replicas: []int32{1, 2}, Leader: first, LeaderEpoch: 3, ISR: []codec.Member{first, second}, ISRVersion: 8, Elected: codec.Checkpoint{Offset: 600, Epoch: 2}},
		{Replicas: []int32{2, 1}, Leader: codec.NoMember, Elected: checkpoints[1], Offline: "broker 2 is down"},
		{Leader: codec.NoMember, LeaderEpoch: codec.NoEpoch, Elected: checkpoints[1], Offline: "broker 2 is down"},
	}
)

// sample reads a tree that format version 1 wrote: a path and its data on each
// line, with pages in hex. The file never changes, since clusters hold such data.
func sample(tb testing.TB) tree.Nodes { return readSample(tb, "testdata/v1.txt") }

func readSample(tb testing.TB, file string) tree.Nodes {
	text, err := os.ReadFile(file)
	require.NoError(tb, err)
	nodes := tree.Nodes{}
	for line := range strings.Lines(string(text)) {
		path, data, _ := strings.Cut(strings.TrimSpace(line), " ")
		nodes[path] = []byte(data)
		if !strings.HasPrefix(data, "{") {
			nodes[path], err = hex.DecodeString(data)
			require.NoError(tb, err)
		}
	}
	return nodes
}

func catalogOf(nodes tree.Nodes) (*tree.Catalog, error) {
	catalog := tree.NewCatalog()
	for path, data := range nodes {
		catalog.Put(path, data)
	}
	_, err := catalog.Decode()
	return catalog, err
}

func requireRecord[R tree.Record](t *testing.T, nodes tree.Nodes, path string, want R) {
	t.Helper()
	got, err := tree.Decode[R](path, nodes[path])
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestTheStoredSampleOpens(t *testing.T) {
	nodes := sample(t)
	catalog, err := catalogOf(nodes)
	require.NoError(t, err)
	require.Equal(t, map[string]*tree.Topic{
		"orders": {Name: "orders", ID: ordersID, Settings: settings.Defaults(2), Partitions: states},
	}, catalog.Topics())
	require.Equal(t, []codec.TopicID{deletedID}, catalog.Deleted(2))
	require.Equal(t, tree.EncodeStates(states), nodes[tree.StatesPath(ordersID, 0)])
	require.Equal(t, tree.EncodeCheckpoints(checkpoints), nodes[tree.CheckpointsPath(ordersID, 0)])

	requireRecord(t, nodes, tree.ClusterPath, tree.Cluster{ID: "sample"})
	requireRecord(t, nodes, tree.ControllerPath, tree.ControllerClaim{Controller: first})
	requireRecord(t, nodes, tree.ProducerIDsPath, tree.ProducerIDs{Next: 1800000000001000})
	requireRecord(t, nodes, tree.ChangesPath, tree.Changes{Revision: 12, Recent: [][]string{{tree.TopicPath(deletedID)}}})
	requireRecord(t, nodes, tree.BrokerPath(1), tree.Registration{ID: 1, Addresses: []string{"one:9092"}, PeerAddress: "one:9093", SessionMillis: 6000})
	requireRecord(t, nodes, tree.InventoryPath(255, 1), tree.Inventory{Partitions: []tree.StoredPartition{{
		Partition: codec.PartitionID{Topic: ordersID, Index: 2}, Topic: "orders", Partitions: 3, Replicas: []int32{1, 2}, Settings: settings.Defaults(2),
	}}})
	_, err = controller.Load(nodes, 3)
	require.NoError(t, err)
}

func TestDamagedNodesAreNamed(t *testing.T) {
	for _, path := range []string{tree.TopicPath(ordersID), tree.StatesPath(ordersID, 0), tree.CheckpointsPath(ordersID, 0), tree.ChangesPath} {
		nodes := sample(t)
		whole := nodes[path]
		for size := range whole {
			nodes[path] = whole[:size]
			_, err := controller.Load(nodes, 3)
			require.ErrorIs(t, err, tree.ErrUnreadable)
			require.NotErrorIs(t, err, feature.ErrNewer)
			require.ErrorContains(t, err, path)
		}
	}
}

func TestChangesListWhatAReaderMissed(t *testing.T) {
	var changes tree.Changes
	for i := range 1000 {
		changes = changes.With([]string{"/same", fmt.Sprint("/", i)})
	}
	paths, listed := changes.Since(998)
	require.True(t, listed)
	require.Equal(t, []string{"/998", "/999", "/same"}, paths)
	for _, revision := range []int64{-1, 0, 800, 1001} {
		_, listed = changes.Since(revision)
		require.False(t, listed, revision)
	}
	require.Len(t, changes.With(make([]string, 2048)).Recent, 1)
}

func FuzzPagesReadBack(f *testing.F) {
	f.Add(tree.EncodeStates(states))
	f.Add(tree.EncodeStates(movingStates))
	f.Add(tree.EncodeCheckpoints(checkpoints))
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack(t, data, tree.DecodeStates, tree.EncodeStates)
		readsBack(t, data, tree.DecodeCheckpoints, tree.EncodeCheckpoints)
	})
}

func readsBack[T any](t *testing.T, data []byte, decode func(string, []byte) ([]T, error), encode func([]T) []byte) {
	entries, err := decode("/page", data)
	if err != nil {
		require.ErrorIs(t, err, tree.ErrUnreadable)
		return
	}
	again, err := decode("/page", encode(entries))
	require.NoError(t, err)
	require.Equal(t, entries, again)
}

func FuzzAnyNodeLoadsOrIsRefused(f *testing.F) {
	nodes := sample(f)
	for path, data := range nodes {
		f.Add(path, data)
	}
	f.Fuzz(func(t *testing.T, path string, data []byte) {
		changed := maps.Clone(nodes)
		changed[path] = data
		if _, err := catalogOf(changed); err != nil {
			require.ErrorIs(t, err, tree.ErrUnreadable)
		}
		rules, err := controller.Load(changed, 3)
		if err != nil {
			require.ErrorIs(t, err, tree.ErrUnreadable)
			return
		}
		inventory, _ := tree.Decode[tree.Inventory](path, data)
		for _, event := range []controller.Event{
			controller.BrokersChanged{Live: []codec.Member{second}}, controller.InventoryFound{Path: path, Inventory: inventory}, controller.Written{},
		} {
			rules.Step(time.Unix(1, 0), event)
		}
	})
}
