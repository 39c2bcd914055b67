package storage

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
)

// cleaner decides what a pass of compaction keeps. Besides records, it keeps
// enough batches, empty if need be, for a copy of the compacted log to arrive at
// the same epochs, producers and end.
type cleaner struct {
	superseded supersededRecords
	judge      *Judge
	epochs     Epochs
	// producers are as of endOffset, the end of the pass's last segment.
	producers                            producers
	endOffset, mappedOffset, purgeOffset int64
	// purgesMarkers says that the pass raises the purged offset, which restarts any
	// follower that may have a transaction's batches and not its marker.
	purgesMarkers bool

	// hasData has the producers of which the pass has met a transaction's batches, and not yet the marker.
	hasData map[int64]bool
	// tombstonesUntil follows the last tombstone or marker kept below mappedOffset.
	tombstonesUntil               int64
	keptForgottenID, purgedMarker bool
	scratch                       []byte
}

// clean returns what is left of b, valid until the next call, or nil.
func (c *cleaner) clean(b codec.Batch) (codec.Batch, error) {
	if b.IsControl() {
		return c.cleanMarker(b), nil
	}
	left, err := c.filter(b)
	if err != nil {
		return nil, err
	}
	needed := left.RecordCount() > 0 || c.isLandmark(b)
	id := b.ProducerID()
	if p := c.producers.byID[id]; p != nil {
		needed = needed || slices.Contains(p.window, sent(b))
	} else if id >= 0 {
		left.SetProducer(id, b.ProducerEpoch(), forgottenSequence)
		if id == c.producers.forgottenID && !c.keptForgottenID {
			needed, c.keptForgottenID = true, true
		}
	}
	if !needed {
		return nil, nil
	}
	return left, nil
}

// isLandmark reports whether b ends the pass, or begins a leader epoch.
func (c *cleaner) isLandmark(b codec.Batch) bool {
	return b.NextOffset() == c.endOffset || c.epochs.At(b.BaseOffset()-1) != b.LeaderEpoch()
}

func (c *cleaner) filter(b codec.Batch) (codec.Batch, error) {
	void, err := c.judge.isVoid(b)
	if err != nil {
		return nil, err
	}
	left, err := b.Filter(c.scratch[:0], codec.MaxBatchBytes, func(r *codec.Record) bool { return !void && c.keepsRecord(r) })
	if err := cmp.Or(err, c.superseded.failure()); err != nil {
		return nil, err
	}
	if c.scratch = left; b.IsTransactional() {
		c.hasData[b.ProducerID()] = true
		if left.RecordCount() == 0 {
			left.SetTransactional(false) // So it needs no marker.
		}
	}
	return left, nil
}

// cleanMarker treats a marker as a tombstone of its transaction's batches, which must
// have gone in an earlier pass. A remembered producer's last one stays for its number.
func (c *cleaner) cleanMarker(b codec.Batch) codec.Batch {
	id := b.ProducerID()
	p := c.producers.byID[id]
	purged := c.purgesMarkers && b.BaseOffset() < c.purgeOffset
	needed := !purged || c.hasData[id] || c.isLandmark(b) || p.transactions().markerOffset == b.BaseOffset()
	delete(c.hasData, id)
	if p == nil && id == c.producers.forgottenID && !c.keptForgottenID {
		needed, c.keptForgottenID = true, true
	}
	if !needed {
		c.purgedMarker = true
		return nil
	}
	if b.BaseOffset() < c.mappedOffset {
		c.tombstonesUntil = b.NextOffset()
	}
	if p == nil {
		c.scratch = append(c.scratch[:0], b...)
		b = c.scratch
		b.SetProducer(id, b.ProducerEpoch(), forgottenMarker)
	}
	return b
}

func (c *cleaner) keepsRecord(r *codec.Record) bool {
	switch {
	case r.Key == nil || r.Offset >= c.mappedOffset:
		return true
	case c.superseded.has(r.Key, r.Offset), r.Value == nil && r.Offset < c.purgeOffset:
		return false
	case r.Value == nil:
		c.tombstonesUntil = r.Offset + 1
	}
	return true
}
