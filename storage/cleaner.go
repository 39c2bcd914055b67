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
	epochs     Epochs
	// producers are as of endOffset, the end of the pass's last segment.
	producers                            producers
	endOffset, mappedOffset, purgeOffset int64

	// tombstonesUntil follows the last tombstone kept below mappedOffset.
	tombstonesUntil int64
	keptForgottenID bool
	scratch         []byte
}

// clean returns what is left of b, valid until the next call, or nil.
func (c *cleaner) clean(b codec.Batch) (codec.Batch, error) {
	left, err := b.Filter(c.scratch[:0], codec.MaxBatchBytes, c.keepsRecord)
	if err := cmp.Or(err, c.superseded.failure()); err != nil {
		return nil, err
	}
	c.scratch = left
	needed := left.RecordCount() > 0 || b.NextOffset() == c.endOffset || c.epochs.At(b.BaseOffset()-1) != b.LeaderEpoch()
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
