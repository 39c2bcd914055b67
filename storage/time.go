package storage

import (
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// OffsetForTime returns the first record, from StartOffset on and below until,
// whose timestamp is at least timeMillis. If there is none, offset is NoOffset.
func (l *Log) OffsetForTime(timeMillis, until int64) (offset, foundMillis int64, err error) {
	var buffer []byte
	alloc := func(sizeBytes int) []byte {
		buffer = slices.Grow(buffer[:0], sizeBytes)
		return buffer[:sizeBytes]
	}
	for from := int64(0); ; {
		from = max(from, l.StartOffset())
		var data []byte
		if from, err = l.skipEarlier(from, timeMillis); err == nil {
			data, err = l.Read(from, until, 16*indexIntervalBytes, alloc)
		}
		if errors.Is(err, errcode.OffsetOutOfRange) {
			continue // A trim has overtaken the search.
		}
		if len(data) == 0 {
			return codec.NoOffset, -1, err
		}
		for len(data) > 0 {
			var b codec.Batch
			if b, data, err = codec.NextBatch(data); err != nil {
				return codec.NoOffset, -1, err
			}
			if offset, foundMillis, err = firstRecordSince(b, from, timeMillis); offset != codec.NoOffset || err != nil {
				return offset, foundMillis, err
			}
			from = b.NextOffset()
		}
	}
}

// skipEarlier advances an offset past what the indexes show to be before a time.
func (l *Log) skipEarlier(from, timeMillis int64) (int64, error) {
	var v view
	for {
		if err := l.viewOf(&v, from); err != nil || from >= v.endOffset {
			return from, err
		}
		if v.segment.maxTimestampMillis < timeMillis {
			from = v.limitOffset
			continue
		}
		entries := indexReader{log: l, segment: &v.segment}
		entry := entries.entry(entries.lastWhere(func(e indexEntry) bool { return e.earlierMaxMillis < timeMillis }))
		if entries.err == nil {
			return max(from, entry.offset), nil
		}
		if isNewer(entries.err) || IsPassing(entries.err) {
			return from, withCode(entries.err)
		}
		if v.survey.covers(from) {
			return from, nil
		}
		// The next step of the search finds the index repaired.
		if err := l.rescan(&v); !l.outdated(&v, err) {
			return from, withCode(err)
		}
	}
}

func firstRecordSince(b codec.Batch, from, timeMillis int64) (offset, foundMillis int64, err error) {
	if b.MaxTimestamp() < timeMillis {
		return codec.NoOffset, -1, nil
	}
	var records codec.RecordReader
	if err := records.Reset(b, codec.MaxBatchBytes); err != nil {
		return codec.NoOffset, -1, err
	}
	for record := new(codec.Record); records.Next(record); {
		if record.Offset >= from && record.TimestampMillis >= timeMillis {
			return record.Offset, record.TimestampMillis, nil
		}
	}
	return codec.NoOffset, -1, records.Err()
}
