package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A witness is one of the last records of a copy. A source that lost records, and has
// since used their offsets again, is as long as before. But it no longer has the witness.
type witness struct {
	offset int64
	digest [sha256.Size]byte
}

func witnessOf(record *codec.Record) witness {
	hash := sha256.New()
	hash.Write(binary.AppendVarint(binary.AppendVarint(nil, record.TimestampMillis), int64(len(record.Key))))
	hash.Write(record.Key)
	hash.Write(record.Value)
	return witness{record.Offset, [sha256.Size]byte(hash.Sum(nil))}
}

// lastWitness returns the last record of b up to an offset, or nil.
func lastWitness(b codec.Batch, lastOffset int64) (*witness, error) {
	var records codec.RecordReader
	if err := records.Reset(b, codec.MaxBatchBytes); err != nil {
		return nil, err
	}
	var record codec.Record
	last := codec.Record{Offset: codec.NoOffset}
	for records.Next(&record) && record.Offset <= lastOffset {
		last = record
	}
	if last.Offset < 0 {
		return nil, records.Err()
	}
	return new(witnessOf(&last)), records.Err()
}

const witnessFetchBytes = 64 << 10

// findWitness looks back from the end of a copy, in steps that double. It finds none if no record is left.
func (m *Mirror) findWitness(ctx context.Context, topic string, id codec.PartitionID, endOffset int64) (found *witness, startOffset int64, err error) {
	for back := int64(1); ; back *= 2 {
		from := max(endOffset-back, startOffset)
		fetched, err := m.target.Fetch(ctx, topic, id, from, witnessFetchBytes)
		if err != nil && (!errors.Is(err, errcode.OffsetOutOfRange) || fetched.StartOffset <= from) {
			return nil, 0, err
		}
		var last codec.Batch
		for _, piece := range fetched.Batches {
			for b := range codec.Batches(piece) {
				if b.RecordCount() > 0 && b.BaseOffset() < endOffset {
					last = b
				}
			}
		}
		switch startOffset = fetched.StartOffset; {
		case last != nil:
			found, err = lastWitness(last, endOffset-1)
			return found, startOffset, err
		case from == startOffset || startOffset >= endOffset:
			return nil, startOffset, nil
		}
	}
}

// check takes the source's first batch that reaches the witness. Only compaction may have removed the record.
func (w *witness) check(b codec.Batch, committed, compacted bool) error {
	var found *witness
	if committed && b.BaseOffset() <= w.offset {
		err := b.CheckCRC()
		if err == nil {
			found, err = lastWitness(b, w.offset)
		}
		if err != nil {
			return refusef("the source's batch at offset %d: %w", b.BaseOffset(), err)
		}
	}
	if removed := found == nil || found.offset != w.offset; removed && compacted || !removed && *found == *w {
		return nil
	}
	return errDiverged(w.offset)
}

func errDiverged(offset int64) error {
	return refusef("the source no longer has what was copied at offset %d, so it was truncated or created again; %s", offset, startOver)
}
