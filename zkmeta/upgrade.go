package zkmeta

import (
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

// PlanUpgrade says how far the feature level could be raised now. The controller has the last word.
func (v *View) PlanUpgrade() (codec.UpgradeReply, error) {
	return controller.PlanUpgrade(v.FeatureLevel, levelsOf(v.Brokers), v.Topics[naming.TransactionsTopic] != nil, func(yield func([]int32) bool) {
		for _, topic := range v.Topics {
			for _, state := range topic.Partitions {
				if !yield(state.Replicas) {
					return
				}
			}
		}
	})
}

func levelsOf(brokers map[int32]Broker) map[int32]tree.BrokerLevels {
	levels := make(map[int32]tree.BrokerLevels, len(brokers))
	for id, broker := range brokers {
		levels[id] = broker.Levels
	}
	return levels
}

// checkLevel keeps a directory away from brokers that lack its level. They can
// meet only in a store that was rebuilt, or restored from before an upgrade.
func (m *membership) checkLevel() error {
	config := &m.node.config
	cluster, _, err := read[tree.Cluster](m.session, tree.ClusterPath)
	if err != nil || config.DirLevel <= feature.Stated(cluster.FeatureLevel) {
		return err
	}
	brokers, err := readBrokers(m.session)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		if feature.Stated(brokers[id].Levels.Highest) < config.DirLevel {
			return refuse("the data directory is at feature level %d, which broker %d does not support: upgrade that broker first", config.DirLevel, id)
		}
	}
	return nil
}
