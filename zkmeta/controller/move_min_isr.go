package controller

import (
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

// A topic's min-isr follows its number of replicas, unless somebody has stated it.

// usualReplicas is the count at which a topic has the default min-isr and still survives a broker.
const usualReplicas = 3

// checkMovedMinISR refuses to leave a partition unable to commit. min-isr is lowered only
// if all of a topic's partitions need that, or one's move would weaken the others.
func checkMovedMinISR(partitions []*partition, targets map[*partition][]int32) error {
	checked := map[*topic]bool{}
	for _, p := range partitions {
		values, count := p.topic.record.Settings, len(targets[p])
		if count >= int(values.MinISR) || count == len(p.state.Wanted()) || checked[p.topic] {
			continue
		}
		checked[p.topic] = true
		for _, other := range p.topic.partitions {
			to, named := targets[other]
			if !named {
				to = other.state.Wanted()
			}
			if values.States(settings.MinISR) || len(to) != count {
				return errcode.Errorf(errcode.InvalidReplicas, "%s would have %d replicas and its min-isr is %d, so no write could commit: lower min-isr first",
					p, count, values.MinISR)
			}
		}
	}
	return nil
}

// checkMinISR is for a new min-isr, or new partitions, in a topic whose partitions may differ in their replica counts.
func (t *topic) checkMinISR(minISR int32) error {
	for _, p := range t.partitions {
		if count := len(p.state.Wanted()); count > 0 && count < int(minISR) {
			return errcode.Errorf(errcode.InvalidSetting, "min-isr %d is above the %d replicas of %s, so no write could commit: lower min-isr, or give it more replicas", minISR, count, p)
		}
	}
	return nil
}

// fitMinISR follows a finished move. It does not raise min-isr at two replicas, where the death of either would stop writes.
func (c *Controller) fitMinISR(t *topic, done *tree.Move) {
	values := &t.record.Settings
	fitted := min(values.MinISR, int32(len(done.To)))
	if len(done.From) < usualReplicas && !values.States(settings.MinISR) && t.allHave(usualReplicas) {
		fitted = max(fitted, settings.Defaults(usualReplicas).MinISR)
	}
	if fitted != values.MinISR {
		c.notice("the min-isr of topic %q goes from %d to %d, since it now has %d replicas", t.record.Name, values.MinISR, fitted, len(done.To))
		values.MinISR = fitted
		c.writes.touchTopic(t)
	}
}

// allHave reports whether each partition has so many replicas, however its move ends.
func (t *topic) allHave(replicas int) bool {
	for _, p := range t.partitions {
		if len(p.state.Wanted()) < replicas || p.state.Move != nil && len(p.state.Move.From) < replicas {
			return false
		}
	}
	return true
}
