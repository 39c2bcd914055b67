package broker

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Loads says what each broker holds, and how far the moves have come.
func (b *Broker) Loads(ctx context.Context) (codec.LoadsReply, error) {
	s, err := b.survey(ctx, codec.UsageRequest{})
	if err != nil {
		return codec.LoadsReply{}, err
	}
	reply, loads := codec.LoadsReply{Moves: []codec.MoveStatus{}}, s.newLoads()
	for p := range s.partitions {
		for _, id := range p.state.Replicas {
			loads.of(id).Replicas++
		}
		if leader := p.state.Leader; leader != codec.NoMember {
			loads.of(leader.ID).Leaders++
		}
		if p.state.Move != nil {
			move := s.describeMove(p)
			reply.Moves, reply.BytesLeft = append(reply.Moves, move), reply.BytesLeft+max(move.BytesLeft, 0)
		} else if len(p.state.Replicas) > 0 && p.state.Leader.ID != p.state.Replicas[0] && p.state.InSync(p.state.Replicas[0]) {
			reply.Yielding++
		}
	}
	for id, load := range loads.byID {
		usage, answered := s.usage[id]
		if load.Bytes = usage.Bytes; !answered {
			load.Bytes = codec.Unknown
		}
		reply.BytesPerSecond += usage.MoveBytesPerSecond
	}
	reply.Brokers = loads.list()
	reply.MillisLeft = MoveTotals{BytesLeft: reply.BytesLeft, BytesPerSecond: reply.BytesPerSecond}.MillisLeft()
	return reply, nil
}

// Moves lists the moves in the view, without their progress. It does not block.
func (b *Broker) Moves() (moves []codec.MoveStatus) {
	for p := range (&survey{View: b.View()}).partitions {
		if move := p.state.Move; move != nil {
			moves = append(moves, codec.MoveStatus{Topic: p.topic, Partition: p.index, From: move.From, To: move.To})
		}
	}
	return moves
}

func (s *survey) describeMove(p surveyed) codec.MoveStatus {
	move := codec.MoveStatus{
		Topic: p.topic, Partition: p.index, From: p.state.Move.From, To: p.state.Move.To, State: s.stateOfMove(p),
		Bytes: codec.Unknown, BytesLeft: codec.Unknown, LogBytes: p.log.Bytes,
	}
	if progress := p.log.Move; progress != nil {
		move.Bytes, move.BytesLeft, move.RateBytes = progress.BytesDone+progress.BytesLeft, progress.BytesLeft, progress.RateBytes
	}
	return move
}

func (s *survey) stateOfMove(p surveyed) string {
	if p.state.Leader == codec.NoMember {
		return "waiting for a leader"
	}
	for _, id := range p.state.Adding() {
		if _, answered := s.usage[id]; !answered {
			return fmt.Sprintf("waiting for broker %d", id)
		}
	}
	switch {
	case p.state.Move.Phase == tree.Queued:
		return codec.MoveQueued
	case slices.ContainsFunc(p.state.Move.To, p.state.Copying):
		return codec.MoveCopying
	}
	for _, id := range p.state.Move.To {
		if !p.state.InSync(id) && !p.state.SafeOnNewReplicas(s.Topics[p.topic].Settings.MinISR) {
			return fmt.Sprintf("waiting for broker %d", id)
		}
	}
	return codec.MoveFinishing
}

// MoveTotals sums up the moves of the partitions that a broker leads.
type MoveTotals struct {
	Moves, BytesLeft int64
	// BytesPerSecond is the average of the last few seconds.
	BytesPerSecond int64
}

// MillisLeft is codec.Unknown while there are bytes left and none have been copied lately.
func (t MoveTotals) MillisLeft() int64 {
	switch {
	case t.BytesLeft == 0:
		return 0
	case t.BytesPerSecond == 0:
		return codec.Unknown
	}
	const year = 365 * 24 * time.Hour
	return int64(1000 * min(float64(t.BytesLeft)/float64(t.BytesPerSecond), year.Seconds()))
}

// MoveTotals is at most a second old. It does not block.
func (b *Broker) MoveTotals() MoveTotals {
	if totals := b.moveMeter.totals.Load(); totals != nil {
		return *totals
	}
	return MoveTotals{}
}

// meterSamples is how many maintenance intervals a speed is averaged over.
const meterSamples = 10

// moveMeter finds the speed of moves from what their leaders tell. Only totals is for other goroutines.
type moveMeter struct {
	totals      atomic.Pointer[MoveTotals]
	last        map[codec.PartitionID]codec.MoveProgress
	copiedBytes []int64
}

func (b *Broker) meterMoves(context.Context) {
	cluster, now := b.Cluster(), map[codec.PartitionID]codec.MoveProgress{}
	for id, p := range cluster.moving {
		if progress := p.Status().Move; progress != nil {
			now[id] = *progress
		}
	}
	b.moveMeter.sample(now, func(id codec.PartitionID) bool {
		state := cluster.state(id)
		return state != nil && state.Move == nil
	})
}

// sample takes the moves that this broker leads now. One that it no longer leads has copied its rest if it has ended.
func (m *moveMeter) sample(now map[codec.PartitionID]codec.MoveProgress, ended func(codec.PartitionID) bool) {
	totals, copiedBytes := MoveTotals{Moves: int64(len(now))}, int64(0)
	for id, before := range m.last {
		if progress, moving := now[id]; moving {
			copiedBytes += max(progress.BytesDone-before.BytesDone, 0)
		} else if ended(id) {
			copiedBytes += before.BytesLeft
		}
	}
	for _, progress := range now {
		totals.BytesLeft += progress.BytesLeft
	}
	if len(m.last) == 0 || len(now) == 0 {
		m.copiedBytes = nil
	} else {
		m.copiedBytes = append(m.copiedBytes[max(len(m.copiedBytes)+1-meterSamples, 0):], copiedBytes)
	}
	for _, bytes := range m.copiedBytes {
		totals.BytesPerSecond += int64(float64(bytes) / maintenanceInterval.Seconds() / float64(len(m.copiedBytes)))
	}
	m.last = now
	m.totals.Store(&totals)
}
