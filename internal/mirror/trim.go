package mirror

import (
	"context"
	"slices"
)

func (t *topic) needsTrimCheck() bool {
	return slices.ContainsFunc(t.partitions[:t.openPartitions], func(p *partition) bool {
		return p.resumed && p.trimTo() > max(p.trimmedTo, p.mayTrimTo)
	})
}

// checkingTrims returns the task that allows the trims which are due, unless someone else has written to the topic.
// Once its producers have moved, the source may be cleared, and with nothing to append a mirror would not know of the move.
func (m *Mirror) checkingTrims(t *topic) func(context.Context) {
	id, offsets := t.targetID, make([]int64, t.openPartitions)
	for i, p := range t.partitions[:t.openPartitions] {
		if p.resumed {
			offsets[i] = p.trimTo()
		}
	}
	return func(ctx context.Context) {
		err := errGoneFromTarget
		if found := m.target.View(t.name); found.ID == id {
			err = m.checkUnwritten(ctx, &found)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if err != nil {
			m.fail(t, &t.retry, err)
			return
		}
		for i, offset := range offsets {
			t.partitions[i].mayTrimTo = max(t.partitions[i].mayTrimTo, offset)
		}
		t.retry.note(nil)
	}
}

// trimming returns the task that gives the target the source's start offset.
func (m *Mirror) trimming(p *partition) func(context.Context) {
	attempt, id, offset := p.attempt, p.targetID(), p.mayTrimTo
	return func(ctx context.Context) {
		err := m.target.Trim(ctx, p.topic.name, id, offset)
		m.mu.Lock()
		defer m.mu.Unlock()
		if err != nil {
			m.interrupt(p, attempt, onTarget(err))
		} else {
			p.trimmedTo = max(p.trimmedTo, offset)
		}
	}
}
