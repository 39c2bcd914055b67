package oracle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Places in a batch's header, and bits of its attributes.
const (
	lengthEnd   = 12
	magicAt     = 16
	crcAt       = 17
	crcEnd      = 21
	headerBytes = 61

	codecMask          = 0x07
	logAppendTimeBit   = 0x08
	transactionalBit   = 0x10
	controlBit         = 0x20
	deleteHorizonBit   = 0x40
	firstUnassignedBit = 0x80
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	decompressor = kgo.DefaultDecompressor()
	codecs       = []codec{
		newCodec("gzip", kgo.GzipCompression()), newCodec("snappy", kgo.SnappyCompression()),
		newCodec("lz4", kgo.Lz4Compression()), newCodec("zstd", kgo.ZstdCompression()),
	}
	gzip, snappy, zstd = codecs[0], codecs[1], codecs[3]
)

type codec struct {
	kgo.Compressor

	name string
}

func newCodec(name string, kind kgo.CompressionCodec) codec {
	compressor, err := kgo.DefaultCompressor(kind)
	if err != nil {
		panic(err)
	}
	return codec{compressor, name}
}

// batch is a record batch that a story may get wrong in any way, with a right CRC.
type batch struct {
	kmsg.RecordBatch

	records []kmsg.Record
	codec   codec
	// spoil edits the encoded records, after their compression.
	spoil func([]byte) []byte
}

// batchOf has one record for each value, a millisecond apart from t0.
func batchOf(values ...string) *batch {
	b := &batch{RecordBatch: kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1),
		FirstTimestamp: t0, MaxTimestamp: t0 + int64(len(values)-1),
	}}
	for index, value := range values {
		b.records = append(b.records, kmsg.Record{OffsetDelta: int32(index), TimestampDelta64: int64(index), Value: []byte(value)})
	}
	return b
}

func (b *batch) with(edit func(*batch)) *batch {
	edit(b)
	return b
}

func (b *batch) by(producer int64, epoch int16, sequence int32) *batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, epoch, sequence
	return b
}

func (b *batch) at(timestamps ...int64) *batch {
	b.FirstTimestamp, b.MaxTimestamp = timestamps[0], slices.Max(timestamps)
	for index, timestamp := range timestamps {
		b.records[index].TimestampDelta64 = timestamp - b.FirstTimestamp
	}
	return b
}

func (b *batch) keyed(keys ...string) *batch {
	for index, key := range keys {
		b.records[index].Key = []byte(key)
	}
	return b
}

func (b *batch) compressed(c codec) *batch {
	b.codec = c
	return b
}

func (b *batch) bytes() []byte {
	header := b.RecordBatch
	for _, record := range b.records {
		// A length of 0 takes one byte. Any other is the story's, and wrong.
		if record.Length == 0 {
			record.Length = int32(len(record.AppendTo(nil)) - 1)
		}
		header.Records = record.AppendTo(header.Records)
	}
	if b.codec.Compressor != nil {
		compressed, kind := b.codec.Compress(new(bytes.Buffer), header.Records)
		header.Records, header.Attributes = compressed, header.Attributes|int16(kind)
	}
	if b.spoil != nil {
		header.Records = b.spoil(header.Records)
	}
	header.Length = int32(headerBytes - lengthEnd + len(header.Records))
	encoded := header.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcEnd:], castagnoli))
	return encoded
}

// oldMessage encodes a message in a format from before Kafka 0.11.
func oldMessage(magic int8) []byte {
	encoded := (&kmsg.MessageV0{Value: bytes.Repeat([]byte("old "), 20)}).AppendTo(nil)
	if magic == 1 {
		encoded = (&kmsg.MessageV1{Magic: 1, Timestamp: t0, Value: bytes.Repeat([]byte("old "), 20)}).AppendTo(nil)
	}
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[lengthEnd:], crc32.ChecksumIEEE(encoded[magicAt:]))
	return encoded
}

// decodedBatch is what a consumer can see of a batch.
type decodedBatch struct {
	// Fault is empty for a whole batch that decodes and matches its CRC.
	Fault                        string
	FirstOffset                  int64
	LeaderEpoch                  int32
	Magic                        int8
	Attributes                   int16
	LastOffsetDelta              int32
	FirstTimestamp, MaxTimestamp int64
	ProducerID                   int64
	ProducerEpoch                int16
	FirstSequence                int32
	Records                      []decodedRecord
}

type decodedRecord struct {
	Offset, Timestamp int64
	Attributes        int8
	Key, Value        []byte
	Headers           []kmsg.Header
}

func decodeBatches(data []byte) []decodedBatch {
	batches := []decodedBatch{}
	for len(data) > 0 {
		var header kmsg.RecordBatch
		if header.ReadFrom(data) != nil {
			return append(batches, decodedBatch{Fault: "cut short"})
		}
		whole := data[:lengthEnd+header.Length]
		data = data[len(whole):]
		decoded := decodedBatch{
			FirstOffset: header.FirstOffset, LeaderEpoch: header.PartitionLeaderEpoch, Magic: header.Magic, Attributes: header.Attributes,
			LastOffsetDelta: header.LastOffsetDelta, FirstTimestamp: header.FirstTimestamp, MaxTimestamp: header.MaxTimestamp,
			ProducerID: header.ProducerID, ProducerEpoch: header.ProducerEpoch, FirstSequence: header.FirstSequence,
		}
		var err error
		if decoded.Records, err = decodeRecords(&header); err != nil {
			decoded.Fault = err.Error()
		} else if uint32(header.CRC) != crc32.Checksum(whole[crcEnd:], castagnoli) {
			decoded.Fault = "wrong CRC"
		}
		batches = append(batches, decoded)
	}
	return batches
}

func decodeRecords(header *kmsg.RecordBatch) (records []decodedRecord, err error) {
	data, err := decompressor.Decompress(header.Records, kgo.CompressionCodecType(header.Attributes&codecMask))
	if err != nil {
		return nil, err
	}
	for len(data) > 0 {
		length, width := binary.Varint(data)
		var record kmsg.Record
		if width <= 0 || length < 0 || length > int64(len(data)-width) || record.ReadFrom(data[:width+int(length)]) != nil {
			return records, fmt.Errorf("record %d is malformed", len(records))
		}
		data = data[width+int(length):]
		timestamp := header.FirstTimestamp + record.TimestampDelta64
		if header.Attributes&logAppendTimeBit != 0 {
			timestamp = header.MaxTimestamp
		}
		records = append(records, decodedRecord{header.FirstOffset + int64(record.OffsetDelta), timestamp, record.Attributes, record.Key, record.Value, record.Headers})
	}
	if len(records) != int(header.NumRecords) {
		return records, fmt.Errorf("%d records, where the header counts %d", len(records), header.NumRecords)
	}
	return records, nil
}
