package controller

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/tree"
)

// PlanUpgrade returns the level to which a cluster can be raised, given its live
// brokers and the replicas of each partition. It fails if the cluster is below
// this release's highest level and has to stay there.
//
// A broker that is down counts only if it holds replicas. Nobody knows which
// release it runs, and an older one could not bring those replicas back.
func PlanUpgrade(level feature.Level, live map[int32]tree.BrokerLevels, hasTransactionsTopic bool, replicas iter.Seq[[]int32]) (codec.UpgradeReply, error) {
	plan := codec.UpgradeReply{From: level, To: level}
	if level >= feature.Highest {
		return plan, nil
	}
	outdated, down := map[int32]bool{}, map[int32]bool{}
	for id, levels := range live {
		if feature.Stated(levels.Highest) <= level {
			outdated[id] = true
		}
	}
	for ids := range replicas {
		for _, id := range ids {
			if _, isLive := live[id]; !isLive {
				down[id] = true
			}
		}
	}
	var obstacles []string
	for _, id := range slices.Sorted(maps.Keys(outdated)) {
		obstacles = append(obstacles, fmt.Sprintf("broker %d runs a release that ends at that level, so upgrade it", id))
	}
	for _, id := range slices.Sorted(maps.Keys(down)) {
		obstacles = append(obstacles, fmt.Sprintf(`broker %d holds replicas and is down, so start it (on an empty directory, if its disk is lost) or run "echolog cluster forget %d --drop-replicas"`, id, id))
	}
	if hasTransactionsTopic && !naming.IsInternalAt(level, naming.TransactionsTopic) {
		obstacles = append(obstacles, fmt.Sprintf("transactions need the name of topic %s, so copy what you need from it, and delete it", naming.TransactionsTopic))
	}
	if len(obstacles) > 0 {
		return plan, errcode.Errorf(errcode.UpgradeBlocked, "the cluster stays at feature level %d: %s", level, strings.Join(obstacles, "; "))
	}
	plan.To = supportedByAll(live)
	return plan, nil
}

func supportedByAll(live map[int32]tree.BrokerLevels) feature.Level {
	level := feature.Highest
	for _, levels := range live {
		level = min(level, feature.Stated(levels.Highest))
	}
	return level
}

func (c *Controller) level() feature.Level { return feature.Stated(c.cluster.FeatureLevel) }

func (c *Controller) upgrade() (codec.UpgradeReply, error) {
	taken, _ := c.findTopic(naming.TransactionsTopic)
	plan, err := PlanUpgrade(c.level(), c.levels, taken != nil, func(yield func([]int32) bool) {
		for p := range c.allPartitions {
			if !yield(p.state.Replicas) {
				return
			}
		}
	})
	if plan.To > plan.From {
		c.raiseLevel(plan.To, "an operator asked for it")
	}
	return plan, err
}

// noteLevels also lifts a store that was rebuilt, or restored from before an
// upgrade, to the level that a broker's directory has reached.
func (c *Controller) noteLevels(levels map[int32]tree.BrokerLevels) {
	c.levels = make(map[int32]tree.BrokerLevels, len(c.live))
	for _, member := range c.live {
		c.levels[member.ID] = levels[member.ID]
	}
	supported := supportedByAll(c.levels)
	for _, member := range c.live {
		if inUse := c.levels[member.ID].InUse; inUse > c.level() && inUse <= supported {
			c.raiseLevel(inUse, fmt.Sprintf("the directory of broker %d is at that level", member.ID))
		}
	}
}

func (c *Controller) raiseLevel(level feature.Level, reason string) {
	c.cluster.FeatureLevel, c.writes.level = level, true
	c.notice("raising the feature level to %d, since %s", level, reason)
}

// addLevel writes both copies of the level at once. No write can be made to
// depend on the list of brokers, so an older release may register just before
// this one. It reads the list of changes before each view, and stops there.
func (r *round) addLevel(cluster tree.Cluster) {
	q := r.queue
	q.level, q.changes.FeatureLevel = false, cluster.FeatureLevel
	r.add(
		tree.Op{Kind: tree.Set, Path: tree.ClusterPath, Data: tree.Encode(cluster)},
		tree.Op{Kind: tree.Set, Path: tree.ChangesPath, Data: tree.Encode(q.changes)},
	)
}
