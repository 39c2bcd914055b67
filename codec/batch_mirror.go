package codec

import (
	"iter"
	"math"

	"github.com/echolog/echolog/internal/errcode"
)

// MirrorProducer is the producer id of every batch that a mirror has stored. So a log knows
// where its copy ends, as it knows any producer's last batch: on every replica, and after
// compaction and retention. No producer gets this id, since ours count microseconds from 1970.
const MirrorProducer int64 = 1 << 48

// deleteHorizonAttribute says that Kafka's compaction has put a time of its own in the base
// timestamp. The records' deltas are relative to that, so a reader needs no such flag.
const deleteHorizonAttribute = 1 << 6

// Admit is the broker's whole check of a mirror's batches, and makes them MirrorProducer's in
// place. It returns how many bytes of empty batches their gaps need.
func (s *MirrorSpan) Admit(batches []byte) (gapBytes int, err error) {
	if err := s.check(); err != nil {
		return 0, err
	}
	endOffset := s.From
	for rest := batches; len(rest) > 0; {
		var b Batch
		if b, rest, err = NextBatch(rest); err != nil {
			return 0, err
		}
		if len(b) > MaxBatchBytes || len(b) < len(batches) && len(batches) > MaxMirrorBytes {
			return 0, errcode.Errorf(errcode.TooLarge, "an append has %d bytes; send batches of %d in all, or a single one of up to %d", len(batches), MaxMirrorBytes, MaxBatchBytes)
		}
		if b.BaseOffset() < endOffset || b.BaseOffset() >= s.Until || b.NextOffset() <= b.BaseOffset() || b.NextOffset() > s.Until {
			return 0, errcode.Errorf(errcode.InvalidRecord, "a batch has offsets %d to %d, and only %d to %d are left for it", b.BaseOffset(), b.LastOffset(), endOffset, s.Until-1)
		}
		if err := b.admitMirrored(); err != nil {
			return 0, errcode.Errorf(errcode.Of(err), "offset %d: %s", b.BaseOffset(), errcode.AsError(err).Message)
		}
		gapBytes, endOffset = gapBytes+bytesOfGap(endOffset, b.BaseOffset()), b.NextOffset()
	}
	return gapBytes + bytesOfGap(endOffset, s.Until), nil
}

// admitMirrored takes what a log may hold, which is more than a producer may send: compaction
// removes records, and the source's limits on keys, times and sizes may have changed since.
func (b Batch) admitMirrored() error {
	if err := b.CheckCRC(); err != nil {
		return err
	}
	const kept, dropped = compressionMask | appendTimeAttribute, transactionalAttribute | deleteHorizonAttribute
	attributes := b.int16At(attributesAt)
	if attributes&^(kept|dropped) != 0 || b.RecordCount() <= 0 {
		return errcode.Errorf(errcode.InvalidRecord, "a batch has the attributes %#x and %d records; leave out markers and empty batches", uint16(attributes), b.RecordCount())
	}
	latestMillis, err := b.checkStoredRecords()
	if err != nil {
		return err
	}
	if !b.HasAppendTime() {
		b.putInt64(maxTimestampAt, latestMillis)
	}
	b.putInt16(attributesAt, attributes&kept)
	b.SetProducer(MirrorProducer, 0, 0)
	return nil
}

func (b Batch) checkStoredRecords() (latestMillis int64, err error) {
	records := []byte(b[BatchHeaderBytes:])
	if b.Compression() != CompressionNone {
		scratch, err := inflate(b.Compression(), records, MaxBatchBytes, anyReadable)
		if err != nil {
			return 0, err
		}
		defer scratch.release()
		records = scratch.bytes
	}
	baseMillis, nextDelta, lastDelta := b.int64At(baseTimestampAt), 0, int(b.int32At(lastOffsetDeltaAt))
	latestMillis = math.MinInt64
	var layout recordLayout
	for i := range b.RecordCount() {
		if !layout.parse(records) || layout.offsetDelta < nextDelta || layout.offsetDelta > lastDelta {
			return 0, errcode.Errorf(errcode.InvalidRecord, "record %d of the %d that a batch claims is missing, malformed or out of order", i+1, b.RecordCount())
		}
		records, nextDelta, latestMillis = records[layout.end:], layout.offsetDelta+1, max(latestMillis, baseMillis+layout.timestampDelta)
	}
	if len(records) > 0 {
		return 0, errcode.Errorf(errcode.InvalidRecord, "a batch has %d bytes after the last of its %d records", len(records), b.RecordCount())
	}
	return latestMillis, nil
}

// maxGapOffsets is the most that one empty batch covers. It keeps a reader's sums of deltas within 32 bits.
const maxGapOffsets = 1 << 30

func bytesOfGap(from, until int64) int {
	return int((until-from+maxGapOffsets-1)/maxGapOffsets) * BatchHeaderBytes
}

// AppendFilled appends admitted batches, with empty ones in their gaps. The log thus has no
// jump in its offsets: each belongs to one leader epoch, and a trailing gap moves the log's end.
func (s *MirrorSpan) AppendFilled(dst, batches []byte) []byte {
	endOffset := s.From
	for b := range Batches(batches) {
		dst, endOffset = append(appendGap(dst, endOffset, b.BaseOffset()), b...), b.NextOffset()
	}
	return appendGap(dst, endOffset, s.Until)
}

func appendGap(dst []byte, from, until int64) []byte {
	for from < until {
		b := EmptyBatch(from, from+min(until-from, maxGapOffsets), NoEpoch, noTimestamp)
		b.SetProducer(MirrorProducer, 0, 0)
		dst, from = append(dst, b...), b.NextOffset()
	}
	return dst
}

// Batches visits the whole batches at the start of data.
func Batches(data []byte) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for len(data) > 0 {
			b, rest, err := NextBatch(data)
			if err != nil || !yield(b) {
				return
			}
			data = rest
		}
	}
}
