package codec

import (
	"github.com/echolog/echolog/internal/errcode"
)

// RecordReader walks the records of a batch without allocating. The zero value
// is ready for Reset, and may be reset any number of times.
type RecordReader struct {
	// Reuse lets Reset overwrite the records of earlier compressed batches.
	Reuse bool

	inflated      []byte
	rest          []byte
	left          int32
	baseOffset    int64
	baseTimestamp int64
	// appendTimed makes baseTimestamp the time of every record.
	appendTimed bool
	// Offset deltas rise, up to lastDelta. Compaction leaves gaps between them.
	nextDelta, lastDelta int
	err                  error
}

// Reset starts on b, inflating it if it is compressed. It does not check the CRC.
func (r *RecordReader) Reset(b Batch, maxInflatedBytes int) error {
	if r.inflated = r.inflated[:0]; !r.Reuse {
		r.inflated = nil
	}
	return r.Continue(b, maxInflatedBytes)
}

// Continue is Reset, but keeps the records of all batches since the last Reset valid.
func (r *RecordReader) Continue(b Batch, maxInflatedBytes int) error {
	r.rest, r.left, r.err = b[BatchHeaderBytes:], b.RecordCount(), nil
	r.baseOffset, r.baseTimestamp = b.BaseOffset(), b.int64At(baseTimestampAt)
	if r.appendTimed = b.HasAppendTime(); r.appendTimed {
		r.baseTimestamp = b.MaxTimestamp()
	}
	r.nextDelta, r.lastDelta = 0, int(b.int32At(lastOffsetDeltaAt))
	if b.Compression() == CompressionNone {
		return nil
	}
	scratch, err := inflate(b.Compression(), r.rest, maxInflatedBytes, anyReadable)
	if err != nil {
		r.fail(err)
		return err
	}
	defer scratch.release()
	kept := len(r.inflated)
	r.inflated = append(r.inflated, scratch.bytes...)
	r.rest = r.inflated[kept:]
	return nil
}

// InflatedBytes is the memory that the compressed batches since the last Reset take.
func (r *RecordReader) InflatedBytes() int { return len(r.inflated) }

// Next fills record with views of the next record, appending its headers to
// record.Headers[:0]. After it returns false, see Err.
func (r *RecordReader) Next(record *Record) bool {
	if r.left == 0 && len(r.rest) == 0 {
		return false
	}
	data := r.rest
	var layout recordLayout
	if r.left <= 0 || !layout.parse(data) || layout.offsetDelta < r.nextDelta || layout.offsetDelta > r.lastDelta {
		r.fail(errcode.Errorf(errcode.CorruptBatch, "the records of the batch at offset %d do not match its header", r.baseOffset))
		return false
	}
	r.rest, r.left, r.nextDelta = data[layout.end:], r.left-1, layout.offsetDelta+1

	record.Offset = r.baseOffset + int64(layout.offsetDelta)
	if record.TimestampMillis = r.baseTimestamp; !r.appendTimed {
		record.TimestampMillis += layout.timestampDelta
	}
	record.Key, record.Value = layout.key.of(data), layout.value.of(data)
	record.Headers = record.Headers[:0]
	at := layout.headersAt
	for range layout.headerCount {
		var key, value fieldSpan
		key, at = readField(data, at)
		value, at = readField(data, at)
		record.Headers = append(record.Headers, RecordHeader{Key: key.of(data), Value: value.of(data)})
	}
	return true
}

// Err is why Next stopped before the end of the batch, or nil.
func (r *RecordReader) Err() error { return r.err }

func (r *RecordReader) fail(err error) { r.rest, r.left, r.err = nil, 0, err }
