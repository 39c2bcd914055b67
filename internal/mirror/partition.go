package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// partition is the copy of one. Its offsets are NoOffset until they are known.
//
// Invariant while resumed: the target has committed all below copiedTo, and has been sent all below sentTo.
type partition struct {
	topic *topic
	index int32

	// These are the source's. sourceEnd is its stable offset, and goal the first of those that was seen.
	leader, leaderEpoch          int32
	sourceStart, sourceEnd, goal int64

	// resumed says that both sides were asked where they stand. Answers to requests of an earlier attempt are void.
	resumed bool
	attempt int64
	// witness, unless nil, has to be found on the source before anything is added.
	witness                     *witness
	copiedTo, sentTo, trimmedTo int64
	// mayTrimTo is what the source had removed before the topic was last found to have no other writer.
	mayTrimTo int64
	// keptFrom caps the trims of a mirror that keeps what the source removes.
	keptFrom      int64
	inFlightBytes int
	// vacantUntil is the stable offset that the last fetch gave, if that was past a reply with no batch at all.
	vacantUntil int64
	// missedOffsets counts those that the source removed before they were copied.
	missedOffsets int64

	busy  bool
	retry trouble
}

func newPartition(t *topic, index int32) *partition {
	return &partition{topic: t, index: index, leader: codec.NoBroker, sourceEnd: codec.NoOffset, goal: codec.NoOffset, copiedTo: codec.NoOffset}
}

func (p *partition) place() place { return place{p.topic.name, p.index, p.leaderEpoch} }

func (p *partition) targetID() codec.PartitionID {
	return codec.PartitionID{Topic: p.topic.targetID, Index: p.index}
}

func (p *partition) learnEnd(stableOffset int64) {
	if p.sourceEnd = stableOffset; p.goal < 0 {
		p.goal = stableOffset
	}
}

func (p *partition) lag() int64 { return max(0, p.sourceEnd-max(p.copiedTo, p.sourceStart)) }

func (p *partition) trimTo() int64 { return min(p.sourceStart, p.copiedTo, p.keptFrom) }

func (p *partition) sentAll() bool { return p.witness == nil && p.goal >= 0 && p.sentTo >= p.goal }

func (p *partition) done() bool {
	return p.resumed && p.sentAll() && p.copiedTo >= p.sentTo && p.trimmedTo >= p.trimTo()
}

func (p *partition) suspend() {
	p.resumed, p.attempt, p.inFlightBytes, p.vacantUntil = false, p.attempt+1, 0, 0
}

// interrupt has a partition resumed, unless err is from an earlier attempt. The caller holds m.mu.
func (m *Mirror) interrupt(p *partition, attempt int64, err error) {
	if attempt != p.attempt {
		return
	}
	p.suspend()
	if errors.Is(err, errcode.OtherSource) {
		p.topic.applied = nil // Opening it again tells a late broker from a changed setting.
	}
	m.fail(p.topic, &p.retry, fmt.Errorf("partition %d: %w", p.index, err))
	signal(m.surveyDue)
}

// resuming returns the task that finds where a partition's copy goes on.
func (m *Mirror) resuming(p *partition) func(context.Context) {
	attempt, leader, at, id := p.attempt, p.leader, p.place(), p.targetID()
	return func(ctx context.Context) {
		found, err := m.findPosition(ctx, leader, at, id)
		m.mu.Lock()
		defer m.mu.Unlock()
		if err != nil {
			m.interrupt(p, attempt, err)
		}
		if attempt != p.attempt {
			return
		}
		if p.copiedTo < 0 {
			p.keptFrom, m.progressedAt = found.keptFrom(m.config.KeepRemoved), time.Now()
		}
		p.resumed, p.witness, p.sourceStart = true, found.witness, found.sourceStart
		p.copiedTo, p.sentTo, p.trimmedTo = found.copiedTo, found.copiedTo, found.targetStart
		if f := m.fetchers[leader]; f != nil {
			signal(f.wake)
		}
	}
}

type position struct {
	copiedTo, targetStart, sourceStart int64
	witness                            *witness
}

// keptFrom lets even a mirror that keeps everything begin where the source did.
func (p position) keptFrom(keepRemoved bool) int64 {
	switch {
	case !keepRemoved:
		return math.MaxInt64
	case p.copiedTo == 0:
		return p.sourceStart
	}
	return 0
}

func (m *Mirror) findPosition(ctx context.Context, leader int32, at place, id codec.PartitionID) (found position, err error) {
	if m.target.View(at.topic).ID != id.Topic {
		return found, errGoneFromTarget
	}
	if found.copiedTo, err = m.copiedEnd(ctx, at.topic, id); err != nil {
		return found, err
	}
	if found.sourceStart, err = m.source.offset(ctx, leader, startBound, at); err != nil || found.copiedTo == 0 {
		return found, onSource(err)
	}
	// The source is asked second, since another run of the mirror may be adding to the target.
	sourceEnd, err := m.source.offset(ctx, leader, endBound, at)
	if err != nil {
		return found, onSource(err)
	}
	if sourceEnd < found.copiedTo {
		return found, refusef("it ends at offset %d on the source and at %d on the target, so the source was truncated or created again; %s", sourceEnd, found.copiedTo, startOver)
	}
	found.witness, found.targetStart, err = m.findWitness(ctx, at.topic, id, found.copiedTo)
	return found, onTarget(err)
}

// copiedEnd returns once all that the target has is committed.
func (m *Mirror) copiedEnd(ctx context.Context, topic string, id codec.PartitionID) (int64, error) {
	type answer struct {
		endOffset int64
		err       error
	}
	answered := make(chan answer, 1)
	m.target.Append(topic, id, codec.MirrorSpan{From: codec.NoOffset, Until: codec.NoOffset}, nil, func(endOffset int64, err error) {
		answered <- answer{endOffset, err}
	})
	select {
	case got := <-answered:
		return got.endOffset, onTarget(got.err)
	case <-ctx.Done():
		return 0, onTarget(ctx.Err())
	}
}

// verified reports whether the source's offsets up to copiedTo mean what the target's do.
func (p *partition) verified() bool { return p.resumed && p.witness == nil }
