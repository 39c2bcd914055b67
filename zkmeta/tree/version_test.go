package tree_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

func decodeError[R tree.Record](data string) error {
	_, err := tree.Decode[R]("/node", []byte(data))
	return err
}

func TestEachKindOfNodeTellsANewerVersionFromDamage(t *testing.T) {
	for _, decode := range []func(string) error{
		decodeError[tree.Cluster], decodeError[tree.Registration], decodeError[tree.ControllerClaim], decodeError[tree.ProducerIDs],
		decodeError[tree.TopicRecord], decodeError[tree.Inventory], decodeError[tree.Changes], decodeError[tree.Health],
	} {
		require.NoError(t, decode(`{"version":1,"data":{}}`))
		require.ErrorIs(t, decode(`{"version":50,"data":[]}`), feature.ErrNewer)
		require.ErrorIs(t, decode(`{"data":{}}`), tree.ErrUnreadable)
		require.NotErrorIs(t, decode(`{"data":{}}`), feature.ErrNewer)
	}
	_, err := tree.DecodeStates("/page", []byte{100, 1, 2, 3})
	require.ErrorIs(t, err, feature.ErrNewer)
	_, err = tree.DecodeCheckpoints("/page", []byte{100, 1, 2, 3})
	require.ErrorIs(t, err, feature.ErrNewer)

	const newerLevel = `{"version":2,"data":{"feature_level":50}}`
	require.ErrorIs(t, decodeError[tree.Cluster](newerLevel), feature.ErrNewer)
	require.ErrorIs(t, decodeError[tree.Changes](newerLevel), feature.ErrNewer)
}

func TestOnlyARaisedClusterHasRecordsThatTheFirstReleaseRefuses(t *testing.T) {
	require.JSONEq(t, `{"version":1,"data":{"id":"c","feature_level":1}}`, string(tree.Encode(tree.Cluster{ID: "c", FeatureLevel: feature.Level1})))
	require.JSONEq(t, `{"version":1,"data":{"revision":1,"recent":[["/a"]]}}`, string(tree.Encode(tree.Changes{}.With([]string{"/a"}))))

	require.JSONEq(t, `{"version":2,"data":{"id":"c","feature_level":2}}`, string(tree.Encode(tree.Cluster{ID: "c", FeatureLevel: feature.Level2})))
	require.JSONEq(t, `{"version":2,"data":{"revision":1,"recent":[["/a"]],"feature_level":2}}`,
		string(tree.Encode(tree.Changes{FeatureLevel: feature.Level2}.With([]string{"/a"}))))
}

func TestTheStoredSampleOfLevel2Opens(t *testing.T) {
	nodes := readSample(t, "testdata/v2.txt")
	requireRecord(t, nodes, tree.ClusterPath, tree.Cluster{ID: "sample", FeatureLevel: feature.Level2})
	requireRecord(t, nodes, tree.ChangesPath, tree.Changes{Revision: 12, FeatureLevel: feature.Level2})
	requireRecord(t, nodes, tree.BrokerPath(1), tree.Registration{
		ID: 1, Addresses: []string{"one:9092"}, PeerAddress: "one:9093", SessionMillis: 6000,
		Levels: tree.BrokerLevels{InUse: feature.Level1, Highest: feature.Level2},
	})
	requireRecord(t, nodes, tree.HealthPath(codec.Member{ID: 1, Epoch: 7}), tree.Health{Unreachable: []codec.Member{second}, DiskHung: true, Witnesses: []int32{3}})

	values, err := settings.ApplyConfigs(settings.Defaults(3), 3, []codec.ConfigChange{
		{Name: "cleanup.policy", Value: "delete,compact"}, {Name: "min.compaction.lag.ms", Value: "1000"}, {Name: "max.compaction.lag.ms", Value: "2000"},
		{Name: "message.timestamp.type", Value: "LogAppendTime"}, {Name: "message.timestamp.difference.max.ms", Value: "0"},
	})
	require.NoError(t, err)
	topic := tree.TopicRecord{ID: ordersID, Name: "orders", Partitions: 1, Settings: values}
	requireRecord(t, nodes, tree.TopicPath(ordersID), topic)
	require.Equal(t, string(nodes[tree.TopicPath(ordersID)]), string(tree.Encode(topic)))
}

func TestOnlySettingsOfLevel2MakeARecordThatTheFirstReleaseRefuses(t *testing.T) {
	for version, values := range map[string]settings.Values{`{"version":1,`: settings.Defaults(3), `{"version":2,`: {KeepAll: true}} {
		require.Contains(t, string(tree.Encode(tree.TopicRecord{Settings: values})), version)
		require.Contains(t, string(tree.Encode(tree.Inventory{Partitions: []tree.StoredPartition{{}, {Settings: values}, {}}})), version)
	}
}
