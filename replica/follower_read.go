package replica

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
)

// A follower in the ISR serves the readers of its rack, as far as it knows its log to be
// committed. What it cannot serve is the leader's to judge, so it never says that an offset is out of range.

// followerReads is what a follower keeps for its readers.
type followerReads struct {
	// announced says that the leader was told of them, and so sends each commit at once.
	announced bool
	// told are the bounds that the watchers were last woken for.
	told Bounds
}

// ReadableOnAny is Readable for a reader that may be served by a follower too.
func (p *Partition) ReadableOnAny(leaderEpoch int32, offset int64) (Bounds, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readableOnAny(leaderEpoch, offset)
}

func (p *Partition) readableOnAny(leaderEpoch int32, offset int64) (Bounds, error) {
	state := &p.assignment.State
	if p.follower == nil || leaderEpoch != codec.NoEpoch && leaderEpoch != state.LeaderEpoch {
		return p.readable(leaderEpoch, offset)
	}
	current := p.assignment.inISR() && p.host.config.Leased() && p.fault() == nil && !p.damaged()
	bounds := p.followerBounds()
	if !current || offset < bounds.StartOffset || offset > p.log.EndOffset() {
		return Bounds{codec.NoOffset, codec.NoOffset, codec.NoOffset},
			errcode.Errorf(errcode.NotLeader, "the follower of %s on broker %d cannot serve offset %d; read from the leader", p.name, p.assignment.Self.ID, offset)
	}
	if p.lastReadAt = p.host.config.Now(); !p.followerReads.announced {
		p.followerReads.announced = true
		p.apply(rules.SendPull)
	}
	return bounds, nil
}

// readableFor is readable or readableOnAny, as a request asks.
func (p *Partition) readableFor(request *ReadRequest) (Bounds, error) {
	if request.AnyReplica {
		return p.readableOnAny(request.LeaderEpoch, request.Offset)
	}
	return p.readable(request.LeaderEpoch, request.Offset)
}

// followerBounds may trail the leader's. The log has every batch below its commit point, and
// so knows of each transaction that is open there.
func (p *Partition) followerBounds() Bounds {
	committed := p.follower.Committed()
	start := max(committed.StartOffset, p.log.StartOffset())
	return Bounds{start, max(start, committed.Offset), max(start, p.log.StableOffset(committed.Offset))}
}

func (p *Partition) wakeFollowerReaders() {
	if len(p.watchers) == 0 {
		return
	}
	if bounds := p.followerBounds(); bounds != p.followerReads.told {
		p.followerReads.told = bounds
		p.notifyWatchers()
	}
}
