package storage

import (
	"errors"

	"github.com/echolog/echolog/codec"
)

// maxHolesInParts bounds those into which a fill in parts cuts a segment, since each may need a renewal of its own.
const maxHolesInParts = 16

// fetch returns the copy that begins soonest, of those that may go into a hole from an offset on.
func (p *patch) fetch(hole *stretch, from int64) (best codec.RangeCopy, found bool) {
	for _, source := range p.sources {
		if c, ok := p.fetchFrom(source, hole, from); ok && (!found || c.From < best.From) {
			if best, found = c, true; c.From == from {
				break
			}
		}
	}
	return best, found
}

// fetchFrom takes no copy that may lack a tombstone whose value this log still has. It notes the renewal for that.
func (p *patch) fetchFrom(source Source, hole *stretch, from int64) (codec.RangeCopy, bool) {
	for from < hole.endOffset && p.ctx.Err() == nil {
		c, answered := source(codec.RangeQuery{
			From: from, Until: hole.endOffset, Ends: endsAfter(p.ends, from), PurgedOffset: p.purgedOffset, StartOffset: p.manifest.startOffset,
		})
		p.allAnswered = p.allAnswered && answered
		if p.restamp(&c, hole); !p.fits(&c, hole, from) {
			break
		}
		if min(c.PurgedOffset, c.Until) <= max(c.From, p.cleanOffset) {
			return c, true
		}
		part := firstUnpurged(&c, !p.inParts || len(p.survey.holes)+p.keptHoles < maxHolesInParts)
		if part.From == c.From && part.Until == c.Until || p.inParts && part.From < part.Until {
			return part, true
		}
		if p.renewal == nil {
			p.renewal = &renewal{hole.offset, min(c.PurgedOffset, hole.endOffset)}
		}
		if from = c.Until; !p.inParts {
			break
		}
	}
	return codec.RangeCopy{}, false
}

// firstUnpurged returns the first part of a copy that cannot have lost a tombstone: it lies above the
// purged offset or, with belowToo, has a record at each offset below that. It cuts only where a batch
// begins or ends, as no replica serves half of one.
func firstUnpurged(c *codec.RangeCopy, belowToo bool) codec.RangeCopy {
	part := codec.RangeCopy{From: c.From, Until: c.From, CleanedOffset: c.CleanedOffset, Batches: c.Batches[:0]}
	// extend takes in a batch or a gap, and reports whether the part may go on.
	extend := func(until int64, records, sizeBytes int) bool {
		switch lacksRecords := int64(records) < until-part.Until; {
		case belowToo && !lacksRecords || part.Until >= c.PurgedOffset:
			part.Until, part.Batches = until, part.Batches[:len(part.Batches)+sizeBytes]
		case part.From == part.Until:
			part.From, part.Until, part.Batches = until, until, part.Batches[sizeBytes:sizeBytes]
		default:
			return false
		}
		return true
	}
	err := eachBatch(c.Batches, func(b codec.Batch) error {
		if extend(b.BaseOffset(), 0, 0) && extend(b.NextOffset(), int(b.RecordCount()), len(b)) {
			return nil
		}
		return errStop
	})
	if err == nil {
		extend(c.Until, 0, 0)
	}
	return part
}

// fits checks a copy against all that this log knows of the hole.
func (p *patch) fits(c *codec.RangeCopy, hole *stretch, from int64) bool {
	if c.From < from || c.Until <= c.From || c.Until > hole.endOffset || len(c.Batches) > 0 && max(c.From, c.CleanedOffset) < p.purgedOffset {
		return false
	}
	x := expectation{synced: extent{sizeBytes: 1, endOffset: c.Until, lastEpoch: hole.lastEpoch}, history: p.epochs, historyEnd: p.historyEnd}
	endOffset, lastEpoch := c.From, p.epochs.At(min(hole.offset, p.historyEnd)-1)
	return eachBatch(c.Batches, func(b codec.Batch) error {
		err := errors.Join(b.CheckCRC(), x.check(b, 0, endOffset, lastEpoch, true))
		endOffset, lastEpoch = b.NextOffset(), b.LeaderEpoch()
		return err
	}) == nil
}
