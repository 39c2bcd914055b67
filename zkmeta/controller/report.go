package controller

import (
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
)

func (e Reported) applyTo(c *Controller) {
	if !c.admit(e.ID) {
		return
	}
	confirmations := make([]codec.Confirmation, len(e.Reports))
	for i, report := range e.Reports {
		confirmations[i] = c.takeReport(report)
	}
	c.answer(Answer{ID: e.ID, Confirmations: confirmations})
}

func (c *Controller) takeReport(r codec.Report) codec.Confirmation {
	p := c.findPartition(r.Partition)
	if p == nil || p.election != nil || r.Leader != p.state.Leader || r.LeaderEpoch != p.state.LeaderEpoch {
		return codec.Confirmation{Partition: r.Partition, LeaderEpoch: codec.NoEpoch}
	}
	c.advanceCheckpoint(p, r.Watermark)
	if len(r.ProposedISR) > 0 && r.ISRVersion == p.state.ISRVersion {
		// The version rises even if the members stay, which fences late copies of the proposal.
		c.setISR(p, slices.DeleteFunc(c.liveReplicas(p.state.Replicas), func(m codec.Member) bool {
			return m != p.state.Leader && !slices.Contains(r.ProposedISR, m)
		}))
	}
	if r.Resign {
		c.revokeLeader(p, fmt.Sprintf("electing a leader, since broker %d is handing over", r.Leader.ID))
	}
	return codec.Confirmation{
		Partition:   p.id,
		LeaderEpoch: p.state.LeaderEpoch,
		Checkpoint:  p.checkpoint,
		ISR:         p.state.ISR,
		ISRVersion:  p.state.ISRVersion,
	}
}

// advanceCheckpoint moves neither end back, because reports can be overtaken.
func (c *Controller) advanceCheckpoint(p *partition, watermark codec.Checkpoint) {
	next := p.checkpoint
	if watermark.Offset > next.Offset {
		next.Offset, next.Epoch, c.moves.committedAt = watermark.Offset, watermark.Epoch, c.now
	}
	next.StartOffset = max(next.StartOffset, min(watermark.StartOffset, next.Offset))
	c.setCheckpoint(p, next)
}

func (c *Controller) setCheckpoint(p *partition, checkpoint codec.Checkpoint) {
	if checkpoint != p.checkpoint {
		p.checkpoint = checkpoint
		c.writes.touchCheckpoint(p)
	}
}
