package storage

import (
	"cmp"
	"context"
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// supersededRecords knows which records of a pass have a later one of the same key.
// It is asked in order of offset.
type supersededRecords interface {
	has(key []byte, offset int64) bool
	// failure is non-nil once has may have missed a record.
	failure() error
	discard()
}

// findSuperseded uses a table of the new records' keys if they fit in memory. If not,
// it sorts all keys on disk, which costs far less than a pass for each tableful. Only
// on a disk too full for that does it lower mappedOffset, and leave the rest to later passes.
func (p *pass) findSuperseded(ctx context.Context, memoryBytes int) (supersededRecords, error) {
	keys := newKeyTable(memoryBytes, p.mappedOffset-p.dirtyOffset)
	untilOffset, err := p.mapKeys(ctx, keys)
	if err != nil || untilOffset == p.mappedOffset {
		return keys, err
	}
	sorted, err := p.sortKeys(ctx, keys.slots[:0])
	if !errors.Is(withCode(err), errcode.DiskFull) {
		return sorted, err
	}
	keys.empty()
	p.mappedOffset, err = p.mapKeys(ctx, keys)
	return keys, err
}

// mapKeys returns the offset of the first record whose key did not fit, or mappedOffset.
func (p *pass) mapKeys(ctx context.Context, keys *keyTable) (untilOffset int64, err error) {
	untilOffset = p.mappedOffset
	err = p.eachKey(ctx, p.dirtyOffset, func(key []byte, offset int64) error {
		if keys.put(key, offset) {
			return nil
		}
		untilOffset = offset
		return errStop
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return untilOffset, err
}

// eachKey visits the records of the pass that have a key and are not aborted, from an offset on.
func (p *pass) eachKey(ctx context.Context, from int64, visit func(key []byte, offset int64) error) error {
	records := codec.RecordReader{Reuse: true}
	var record codec.Record
	visitBatch := func(b codec.Batch) error {
		if b.NextOffset() <= from {
			return ctx.Err()
		}
		void, err := p.judge.isVoid(b)
		if void || err != nil {
			return cmp.Or(err, ctx.Err())
		}
		err = records.Reset(b, codec.MaxBatchBytes)
		for err == nil && records.Next(&record) {
			if record.Offset >= from && record.Key != nil {
				err = visit(record.Key, record.Offset)
			}
		}
		return cmp.Or(err, records.Err(), ctx.Err())
	}
	for i := range p.rest {
		if s := &p.rest[i]; s.endOffset > from {
			if _, err := p.log.scanSegment(s, p.manifest.epochs, visitBatch); err != nil {
				return err
			}
		}
	}
	return nil
}

// sortKeys sorts twice. In order of key, each record but a key's last is superseded.
// Those are then put in order of offset, which is how the rewrite meets them.
func (p *pass) sortKeys(ctx context.Context, buffer []keySlot) (_ supersededRecords, err error) {
	logBytes := bytesOf(p.rest)
	file, err := p.log.newScratchFile(min(logBytes, 2*p.settings.SegmentBytes+logBytes/maxSwaps))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.discard()
		}
	}()
	byKey, byOffset := sorter{file: file, buffer: buffer}, sorter{file: file, buffer: buffer}
	if err := p.eachKey(ctx, 0, func(key []byte, offset int64) error { return byKey.add(slotFor(key, offset)) }); err != nil {
		return nil, err
	}
	records, err := byKey.sorted(ctx)
	if err != nil {
		return nil, err
	}
	for err == nil && records.more() {
		if record := records.next(); records.more() && records.peek().hash == record.hash {
			err = byOffset.add(keySlot{nextOffset: record.nextOffset})
		}
		err = cmp.Or(err, ctx.Err())
	}
	if err := cmp.Or(err, records.err); err != nil {
		return nil, err
	}
	offsets, err := byOffset.sorted(ctx)
	return sortedOffsets{offsets}, err
}

// sortedOffsets has the superseded records in a scratch file.
type sortedOffsets struct{ *merge }

func (s sortedOffsets) has(_ []byte, offset int64) bool {
	for s.more() && s.peek().nextOffset <= offset {
		s.next()
	}
	return s.more() && s.peek().nextOffset == offset+1
}

func (s sortedOffsets) failure() error { return s.err }
func (s sortedOffsets) discard()       { s.file.discard() }
