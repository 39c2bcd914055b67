package codec

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/echolog/echolog/internal/errcode"
)

// A batch is Kafka's record batch, magic 2, on the wire and on disk alike.
//
//	| base offset 8 | length 4 | leader epoch 4 | magic 1 | CRC32C 4 |
//	| attributes 2 | last offset delta 4 | base timestamp 8 | max timestamp 8 |
//	| producer id 8 | producer epoch 2 | base sequence 4 | record count 4 |
//	| records, compressed as a whole ... |
//
// The length counts what follows it. The CRC covers what follows it, so a
// leader stamps offset and epoch without reading the batch again.
const (
	baseOffsetAt      = 0
	batchLengthAt     = 8
	leaderEpochAt     = 12
	batchMagicAt      = 16
	batchCRCAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	recordCountAt     = 57

	// BatchHeaderBytes is the size of a batch that holds no records.
	BatchHeaderBytes = 61

	batchPrefixBytes = leaderEpochAt
	batchMagic       = 2
	compressionMask  = 0b111
	// appendTimeAttribute says that the max timestamp is the leader's, and holds for every record.
	appendTimeAttribute = 1 << 3
)

// MaxBatchBytes bounds any batch, and so the max-batch-bytes setting.
const MaxBatchBytes = 64 << 20

// NoProducer is the producer id of a batch that has no sequence to check.
const NoProducer int64 = -1

var batchCRCTable = crc32.MakeTable(crc32.Castagnoli)

// Batch is a view of exactly one batch. Its accessors read only the header.
type Batch []byte

// BatchSize returns the whole size of the batch that begins with prefix, of
// which it needs 12 bytes.
func BatchSize(prefix []byte) (int, error) {
	if len(prefix) < batchPrefixBytes {
		return 0, errcode.Errorf(errcode.CorruptBatch, "%d bytes are too few for a batch", len(prefix))
	}
	size := batchPrefixBytes + int64(Batch(prefix).int32At(batchLengthAt))
	if size < BatchHeaderBytes || size > MaxFrameBytes {
		return 0, errcode.Errorf(errcode.CorruptBatch, "a batch claims %d bytes, but has from %d to %d", size, BatchHeaderBytes, MaxFrameBytes)
	}
	return int(size), nil
}

// NextBatch splits the first batch off data. It checks only length and magic.
func NextBatch(data []byte) (batch Batch, rest []byte, err error) {
	// Older formats have shorter headers, so the magic explains more than the length.
	if len(data) > batchMagicAt && data[batchMagicAt] != batchMagic {
		return nil, nil, errcode.Errorf(errcode.UnsupportedFormat, "a batch has magic %d and only %d is supported; use a client for Kafka 0.11 or later", data[batchMagicAt], batchMagic)
	}
	size, err := BatchSize(data)
	if err != nil {
		return nil, nil, err
	}
	if size > len(data) {
		return nil, nil, errcode.Errorf(errcode.CorruptBatch, "a batch claims %d bytes and only %d are there", size, len(data))
	}
	return Batch(data[:size:size]), data[size:], nil
}

// BaseOffset is the first offset that the batch covers.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// LastOffset is the last offset that the batch covers, even if compaction removed its record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32At(lastOffsetDeltaAt)) }

// NextOffset is the first offset after the batch.
func (b Batch) NextOffset() int64 { return b.LastOffset() + 1 }

// MaxTimestamp is the latest timestamp in the batch, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// HasAppendTime reports whether a leader's time stands in for the timestamps of the records.
func (b Batch) HasAppendTime() bool { return b.int16At(attributesAt)&appendTimeAttribute != 0 }

// LeaderEpoch is the epoch of the leader that stamped the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// RecordCount is the number of records, which compaction may lower to 0.
func (b Batch) RecordCount() int32 { return b.int32At(recordCountAt) }

// ProducerID is NoProducer unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch rises when a producer starts its sequences again.
func (b Batch) ProducerEpoch() int16 { return b.int16At(producerEpochAt) }

// BaseSequence is the producer's number for the first record.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence is the producer's number for the last record. Sequences wrap to 0 at 2^31.
func (b Batch) LastSequence() int32 {
	base := b.BaseSequence()
	if base < 0 {
		return base
	}
	return (base + b.int32At(lastOffsetDeltaAt)) & math.MaxInt32
}

// Compression says how the records are compressed.
func (b Batch) Compression() Compression {
	return Compression(b.int16At(attributesAt) & compressionMask)
}

// CheckCRC reports whether the batch still is what its producer sent.
func (b Batch) CheckCRC() error {
	if stored, computed := uint32(b.int32At(batchCRCAt)), b.computeCRC(); stored != computed {
		return errcode.Errorf(errcode.CorruptBatch, "a batch carries the CRC %08x and its bytes give %08x", stored, computed)
	}
	return nil
}

// Envelope is the part of the batch that its CRC does not cover, and that CRC.
func (b Batch) Envelope() []byte { return b[:attributesAt] }

// Stamp sets the two fields that a leader assigns. The CRC covers neither.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	b.putInt64(baseOffsetAt, baseOffset)
	b.putInt32(leaderEpochAt, leaderEpoch)
}

// SetAppendTime gives all records the leader's time, and the batch a new CRC.
func (b Batch) SetAppendTime(nowMillis int64) {
	b.putInt16(attributesAt, b.int16At(attributesAt)|appendTimeAttribute)
	b.putInt64(maxTimestampAt, nowMillis)
	b.seal()
}

// SetProducer sets the producer's fields, and a new CRC.
func (b Batch) SetProducer(id int64, epoch int16, baseSequence int32) {
	b.putInt64(producerIDAt, id)
	b.putInt16(producerEpochAt, epoch)
	b.putInt32(baseSequenceAt, baseSequence)
	b.seal()
}

// seal makes length and CRC match the bytes.
func (b Batch) seal() {
	b.putInt32(batchLengthAt, int32(len(b)-batchPrefixBytes))
	b.putInt32(batchCRCAt, int32(b.computeCRC()))
}

func (b Batch) computeCRC() uint32 { return crc32.Checksum(b[attributesAt:], batchCRCTable) }

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b Batch) putInt16(at int, v int16) { binary.BigEndian.PutUint16(b[at:], uint16(v)) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
