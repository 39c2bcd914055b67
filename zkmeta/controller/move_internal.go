package controller

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/zkmeta/tree"
)

// internalReplicas is the count that an internal topic begins with. A cluster waits for the default
// number of brokers, unless its topics show that it has fewer. It then matches its users' widest.
func (c *Controller) internalReplicas() int32 {
	known, widest := map[int32]bool{}, 0
	for _, member := range c.openBrokers() {
		known[member.ID] = true
	}
	for p := range c.allPartitions {
		if tree.Rebuilding(p.state) {
			return c.defaultReplicas
		}
		if !naming.IsInternal(p.topic.record.Name) {
			widest = max(widest, len(p.state.Wanted()))
		}
		for _, id := range p.state.Wanted() {
			known[id] = true
		}
	}
	if widest == 0 || len(known) >= int(c.defaultReplicas) {
		return c.defaultReplicas
	}
	return int32(widest)
}

// choosesCount reports whether an operator's list for an internal partition ends its growth.
// To give up a copy whose broker is down says nothing of the count that is wanted.
func (c *Controller) choosesCount(p *partition, to []int32) bool {
	s := &p.state
	givesUp := len(c.liveReplicas(s.Adding())) < len(s.Adding()) && slices.Equal(to, s.Move.From)
	return naming.IsInternal(p.topic.record.Name) && len(to) != len(s.Wanted()) && !givesUp
}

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
