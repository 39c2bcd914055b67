package storage

import (
	"cmp"
	"math"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Nobody reads the records of a hole below the start offset. But a replay needs its
// batches to learn the producers' sequences. If the other replicas have deleted that
// segment, they send stand-ins: empty batches, as compaction would have left them,
// and each producer's last marker.

// everyProducer, as the producer epoch of a batch with forgottenSequence, says that
// all producers are forgotten. It ends a gap of which nobody knows who wrote there.
const everyProducer = -1

func forgetting(offset int64, leaderEpoch int32, id int64, producerEpoch int16, nowMillis int64) codec.Batch {
	b := codec.EmptyBatch(offset, offset+1, leaderEpoch, nowMillis)
	b.SetProducer(id, producerEpoch, forgottenSequence)
	return b
}

// StandIns answers a query for offsets that lie below base, from its producers.
func (base Base) StandIns(query codec.RangeQuery, nowMillis int64) codec.RangeCopy {
	c := codec.RangeCopy{From: query.From, Until: min(query.Until, base.Offset), CleanedOffset: query.PurgedOffset}
	ps, err := producers{forgottenID: codec.NoProducer}, error(nil)
	if len(base.Producers) > 0 {
		ps, err = parseSnapshot(base.Producers)
	}
	if err != nil || c.Until <= c.From || c.Until > query.StartOffset {
		return codec.RangeCopy{}
	}
	var remembered []codec.Batch
	for _, p := range ps.byID {
		t := p.transactions()
		if t.markerOffset >= c.From && t.markerOffset < c.Until {
			t.marker.Producer = codec.Producer{ID: p.id, Epoch: p.epoch}
			b := codec.MarkerBatch(t.marker, nowMillis)
			b.Stamp(t.markerOffset, base.Epoch)
			remembered = append(remembered, b)
		}
		for _, s := range p.window {
			if nextOffset := s.baseOffset + int64((s.lastSequence-s.baseSequence)&math.MaxInt32) + 1; s.baseOffset >= c.From && nextOffset <= c.Until {
				b := codec.EmptyBatch(s.baseOffset, nextOffset, base.Epoch, nowMillis)
				b.SetProducer(p.id, p.epoch, s.baseSequence)
				b.SetTransactional(p.isOpen() && s.baseOffset >= t.firstOffset)
				remembered = append(remembered, b)
			}
		}
	}
	slices.SortFunc(remembered, func(a, b codec.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })

	endOffset, untold := c.From, ps.forgottenID != codec.NoProducer && ps.byID[ps.forgottenID] == nil
	add := func(b codec.Batch) { c.Batches, endOffset = append(c.Batches, b...), b.NextOffset() }
	// A forgotten producer that wrote here has left an offset free to say so.
	tellForgotten := func(untilOffset int64) {
		if untold && endOffset < untilOffset {
			var producerEpoch int16
			if len(ps.byID) == 0 {
				producerEpoch = everyProducer
			}
			add(forgetting(endOffset, base.Epoch, ps.forgottenID, producerEpoch, nowMillis))
			untold = false
		}
	}
	for _, b := range remembered {
		tellForgotten(b.BaseOffset())
		add(b)
	}
	if tellForgotten(c.Until); endOffset < c.Until {
		add(codec.EmptyBatch(c.Until-1, c.Until, base.Epoch, nowMillis)) // It carries the epoch.
	}
	return c
}

// restamp gives stand-ins, and other empty batches, the epochs that this log knows. The sender
// knows only the last of the former, and may have guessed that of a gap which it gave up.
func (p *patch) restamp(c *codec.RangeCopy, hole *stretch) {
	_ = eachBatch(c.Batches, func(b codec.Batch) error { // fits refuses what is no batch.
		switch {
		case b.RecordCount() > 0 && (!b.IsControl() || b.NextOffset() > p.manifest.startOffset):
		case b.BaseOffset() < p.historyEnd:
			b.Stamp(b.BaseOffset(), p.epochs.At(b.BaseOffset()))
		default:
			b.Stamp(b.BaseOffset(), max(min(b.LeaderEpoch(), hole.lastEpoch), p.epochs.At(p.historyEnd-1)))
		}
		return nil
	})
}
