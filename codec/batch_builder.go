package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// BatchBuilder writes one batch at a time. It allocates only to grow the slice
// given to Reset.
type BatchBuilder struct {
	out           []byte
	start         int
	count         int
	baseTimestamp int64
	maxTimestamp  int64
}

// Reset begins a batch at the end of dst, so that a frame's head may precede it.
func (w *BatchBuilder) Reset(dst []byte) {
	var header [BatchHeaderBytes]byte
	*w = BatchBuilder{out: append(dst, header[:]...), start: len(dst)}
}

// Add copies a record into the batch. A nil key or value is null.
func (w *BatchBuilder) Add(timestampMillis int64, key, value []byte, headers []RecordHeader) {
	if w.count == 0 {
		w.baseTimestamp, w.maxTimestamp = timestampMillis, timestampMillis
	}
	w.maxTimestamp = max(w.maxTimestamp, timestampMillis)
	timestampDelta := timestampMillis - w.baseTimestamp

	size := 1 + varintBytes(timestampDelta) + varintBytes(int64(w.count)) + contentBytes(key, value, headers)
	out := slices.Grow(w.out, varintBytes(int64(size))+size)
	out = append(binary.AppendVarint(out, int64(size)), 0)
	out = binary.AppendVarint(out, timestampDelta)
	out = binary.AppendVarint(out, int64(w.count))
	out = appendField(appendField(out, key), value)
	out = binary.AppendVarint(out, int64(len(headers)))
	for _, header := range headers {
		// A header's key is never null.
		out = append(binary.AppendVarint(out, int64(len(header.Key))), header.Key...)
		out = appendField(out, header.Value)
	}
	w.out = out
	w.count++
}

// SetTransactional makes the batch part of its producer's transaction. Call it after Reset.
func (w *BatchBuilder) SetTransactional() {
	Batch(w.out[w.start:]).putInt16(attributesAt, transactionalAttribute)
}

// Count is the number of records added.
func (w *BatchBuilder) Count() int { return w.count }

// Bytes is the size of the batch before compression, with its header.
func (w *BatchBuilder) Bytes() int { return len(w.out) - w.start }

// Finish returns Reset's dst followed by the batch, which is left uncompressed
// if that is smaller. The builder then needs a Reset.
func (w *BatchBuilder) Finish(c Compression, producerID int64, producerEpoch int16, baseSequence int32) []byte {
	b := Batch(w.out[w.start:])
	b.Stamp(0, NoEpoch)
	b[batchMagicAt] = batchMagic
	b.putInt32(lastOffsetDeltaAt, int32(w.count-1))
	b.putInt64(baseTimestampAt, w.baseTimestamp)
	b.putInt64(maxTimestampAt, w.maxTimestamp)
	b.putInt32(recordCountAt, int32(w.count))
	b = b.compress(c)
	b.SetProducer(producerID, producerEpoch, baseSequence)
	return w.out[:w.start+len(b)]
}

// EmptyBatch covers offsets and has no record, like a batch that compaction has emptied.
func EmptyBatch(baseOffset, nextOffset int64, leaderEpoch int32, timestampMillis int64) Batch {
	b := make(Batch, BatchHeaderBytes)
	b.Stamp(baseOffset, leaderEpoch)
	b[batchMagicAt] = batchMagic
	b.putInt32(lastOffsetDeltaAt, int32(nextOffset-baseOffset-1))
	b.putInt64(baseTimestampAt, timestampMillis)
	b.putInt64(maxTimestampAt, timestampMillis)
	b.SetProducer(NoProducer, -1, -1)
	return b
}

// RecordBytes is the most that Add takes for a record, wherever it falls in a batch.
func RecordBytes(key, value []byte, headers []RecordHeader) int {
	const lengthAttributesAndDeltas = binary.MaxVarintLen32 + 1 + binary.MaxVarintLen64 + binary.MaxVarintLen32
	return lengthAttributesAndDeltas + contentBytes(key, value, headers)
}

// Filter returns a copy of b with only the records that keep accepts, built
// after the end of dst. It covers the same offsets and sequences even if no
// record is left. Like Finish, it compresses only where that saves bytes.
func (b Batch) Filter(dst []byte, maxInflatedBytes int, keep func(*Record) bool) (Batch, error) {
	var records RecordReader
	if err := records.Reset(b, maxInflatedBytes); err != nil {
		return nil, err
	}
	kept := Batch(append(dst[len(dst):], b[:BatchHeaderBytes]...))
	count, maxTimestamp := int32(0), int64(math.MinInt64)
	var record Record
	for before := records.rest; records.Next(&record); before = records.rest {
		if timestamp := record.TimestampMillis; keep(&record) {
			// The header keeps its bases, so the record's deltas stay right.
			kept = append(kept, before[:len(before)-len(records.rest)]...)
			count, maxTimestamp = count+1, max(maxTimestamp, timestamp)
		}
	}
	if err := records.Err(); err != nil {
		return nil, err
	}
	kept.putInt32(recordCountAt, count)
	if count > 0 {
		kept.putInt64(maxTimestampAt, maxTimestamp)
	}
	kept.putInt16(attributesAt, b.int16At(attributesAt)&^compressionMask)
	kept = kept.compress(b.Compression())
	kept.seal()
	return kept, nil
}

// compress shrinks an uncompressed batch in place, if c can. A batch therefore
// never grows past its inflated size. The caller seals the result.
func (b Batch) compress(c Compression) Batch {
	records := b[BatchHeaderBytes:]
	if c == CompressionNone || len(records) == 0 {
		return b
	}
	scratch := deflate(c, records)
	defer scratch.release()
	if len(scratch.bytes) >= len(records) {
		return b
	}
	b.putInt16(attributesAt, b.int16At(attributesAt)|int16(c))
	return b[:BatchHeaderBytes+copy(records, scratch.bytes)]
}

func contentBytes(key, value []byte, headers []RecordHeader) int {
	size := fieldBytes(key) + fieldBytes(value) + varintBytes(int64(len(headers)))
	for _, header := range headers {
		size += fieldBytes(header.Key) + fieldBytes(header.Value)
	}
	return size
}

// fieldBytes holds for null too: -1 and 0 both take one byte.
func fieldBytes(field []byte) int { return varintBytes(int64(len(field))) + len(field) }

func varintBytes(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
