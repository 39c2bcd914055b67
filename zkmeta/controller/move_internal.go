package controller

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/tree"
)

// growInternalTopics gives the topics of groups and transactions a replica for each broker, up
// to the usual count. Nobody created them, so nobody would think of doing that.
func (c *Controller) growInternalTopics() {
	if c.level() < feature.Level2 {
		return
	}
	wanted := min(usualReplicas, len(c.live))
	for _, name := range []string{naming.OffsetsTopic, naming.TransactionsTopic} {
		t := c.names[name]
		if t == nil {
			continue
		}
		var placer *placer
		for _, p := range t.partitions {
			s := &p.state
			if len(s.Replicas) >= wanted || s.CountChosen || s.Move != nil || tree.Rebuilding(*s) || p.election != nil {
				continue
			}
			if placer == nil {
				placer = c.newPlacer(t)
			}
			c.setMove(p, placer.extendPlainly(s.Replicas, int32(wanted)), codec.DefaultRate)
		}
	}
}

func (pl *placer) extendPlainly(replicas []int32, count int32) []int32 {
	replicas = slices.Clone(replicas)
	for _, b := range pl.brokers {
		if len(replicas) < int(count) && !slices.Contains(replicas, b.id) {
			replicas = append(replicas, b.id)
		}
	}
	return replicas
}
