package codec

import (
	"math"

	"github.com/echolog/echolog/internal/errcode"
)

const (
	transactionalAttribute = 1 << 4
	controlAttribute       = 1 << 5
)

// Admit is the broker's whole check of a producer's batch, after CheckCRC, so
// that nothing is stored which a consumer cannot read. maxInflatedBytes bounds
// both the batch as sent and its records once inflated. Some clients send a
// wrong max timestamp, on which lookups by time rely: it is corrected in place.
func (b Batch) Admit(maxInflatedBytes int, requireKeys bool) error {
	if len(b) > maxInflatedBytes {
		return errcode.Errorf(errcode.TooLarge, "a batch has %d bytes and the limit is %d; send less at once, or raise the topic's max-batch-bytes", len(b), maxInflatedBytes)
	}
	if err := b.admitHeader(); err != nil {
		return err
	}
	records := []byte(b[BatchHeaderBytes:])
	if b.Compression() != CompressionNone {
		scratch, err := inflate(b.Compression(), records, maxInflatedBytes)
		if err != nil {
			return err
		}
		defer scratch.release()
		records = scratch.bytes
	}
	maxTimestamp, err := b.admitRecords(records, requireKeys)
	if err != nil {
		return err
	}
	if maxTimestamp != b.MaxTimestamp() {
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.seal()
	}
	return nil
}

func (b Batch) admitHeader() error {
	attributes, count := b.int16At(attributesAt), b.RecordCount()
	switch {
	case attributes&(transactionalAttribute|controlAttribute) != 0:
		return errcode.Errorf(errcode.InvalidRecord, "transactions are not supported; produce without a transactional id")
	case attributes&^compressionMask != 0:
		return errcode.Errorf(errcode.InvalidRecord, "a batch has the attributes %#x, and a producer may set only the compression", uint16(attributes))
	case count <= 0:
		return errcode.Errorf(errcode.InvalidRecord, "a batch claims %d records and needs at least one", count)
	case b.int32At(lastOffsetDeltaAt) != count-1:
		return errcode.Errorf(errcode.InvalidRecord, "a batch claims %d records and a last offset delta of %d", count, b.int32At(lastOffsetDeltaAt))
	case b.ProducerID() < NoProducer, b.ProducerID() != NoProducer && (b.ProducerEpoch() < 0 || b.BaseSequence() < 0):
		return errcode.Errorf(errcode.InvalidRecord, "a batch has producer id %d, epoch %d and sequence %d; with an id, none may be negative", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
	return nil
}

func (b Batch) admitRecords(records []byte, requireKeys bool) (maxTimestamp int64, err error) {
	count, baseTimestamp := b.RecordCount(), b.int64At(baseTimestampAt)
	maxTimestamp = math.MinInt64
	var layout recordLayout
	for i := range count {
		switch {
		case !layout.parse(records):
			return 0, errcode.Errorf(errcode.InvalidRecord, "record %d of the %d that a batch claims is missing or malformed", i+1, count)
		case layout.offsetDelta != int(i):
			return 0, errcode.Errorf(errcode.InvalidRecord, "record %d of a batch has the offset delta %d; deltas count up from 0", i+1, layout.offsetDelta)
		case requireKeys && layout.key.size < 0:
			return 0, errcode.Errorf(errcode.InvalidRecord, "record %d of a batch has no key, and a compacted topic needs one on every record", i+1)
		}
		maxTimestamp = max(maxTimestamp, baseTimestamp+layout.timestampDelta)
		records = records[layout.end:]
	}
	if len(records) > 0 {
		return 0, errcode.Errorf(errcode.InvalidRecord, "a batch has %d bytes after the last of its %d records", len(records), count)
	}
	return maxTimestamp, nil
}
