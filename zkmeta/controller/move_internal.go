package controller

import (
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
	wanted := min(usualReplicas, len(c.openBrokers()))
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
			c.setMove(p, placer.extend(s.Replicas, int32(wanted)), codec.DefaultRate)
		}
	}
}
