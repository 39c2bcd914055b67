package controller

import "github.com/echolog/echolog/codec"

// maxProbesPerRequest keeps a request and its answer far below a frame's limit.
const maxProbesPerRequest = 512

// probeCall is a ProbeRequest in flight. A partition is in at most one for
// each replica and purpose, which bounds them.
type probeCall struct {
	to          codec.Member
	salvage     codec.Salvage
	preElection bool
	vouch       bool
	partitions  []*partition
}

// probe asks a replica about a partition, and returns the id of the request.
// filling has, by broker, the index in the effects of a request to add to.
func (c *Controller) probe(p *partition, to codec.Member, salvage codec.Salvage, filling map[int32]int) uint64 {
	index, found := filling[to.ID]
	if !found || len(c.effects.Probes[index].Probes) == maxProbesPerRequest {
		c.lastProbe++
		c.probes[c.lastProbe] = &probeCall{to: to, salvage: salvage}
		index = len(c.effects.Probes)
		filling[to.ID] = index
		c.effects.Probes = append(c.effects.Probes, ProbeRequest{ID: c.lastProbe, To: to})
	}
	request := &c.effects.Probes[index]
	request.Probes = append(request.Probes, codec.Probe{Partition: p.id, Checkpoint: p.checkpoint, Salvage: salvage, Generation: p.state.Generation})
	call := c.probes[request.ID]
	call.partitions = append(call.partitions, p)
	return request.ID
}

func (e Probed) applyTo(c *Controller) {
	call := c.probes[e.ID]
	if call == nil {
		return
	}
	delete(c.probes, e.ID)
	c.elections.due = c.elections.due || !call.vouch
	results := make(map[codec.PartitionID]*codec.ProbeResult, len(e.Results))
	for _, result := range e.Results {
		// Another registration at that address speaks of another life of the disk.
		if result.Replica == call.to && c.isLive(call.to) {
			results[result.Partition] = &result
		}
	}
	moved := 0
	for _, p := range call.partitions {
		result := results[p.id]
		// A replica vouches while commits go on.
		if result != nil && result.Checkpoint != p.checkpoint && !call.vouch {
			result = nil
		}
		switch {
		case call.vouch:
			c.hearVouch(p, e.ID, result)
		case call.salvage != codec.SalvageNone:
			c.hearSalvage(p, e.ID, call.to, result)
		case !call.preElection:
			c.hear(p, e.ID, result)
		case c.hearPreElection(p, result):
			moved++
		}
	}
	c.noticeMoved(moved)
}
