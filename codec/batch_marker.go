package codec

import "encoding/binary"

// A marker is stored as Kafka's control batch, of one record. Kafka's clients read
// its key, and pass over its header.
//
//	key     | version 2: 0 | type 2: 0 aborts, 1 commits |
//	value   | version 2: 0 | coordinator epoch 4 |
//	header  "txn": | version 1: 1 | number 8 | first offset 8 |
//
// A later version of the header may only add fields at its end.
const (
	markerHeaderKey     = "txn"
	markerHeaderVersion = 1

	markerKeyBytes, markerValueBytes, markerHeaderBytes = 4, 6, 17
	// markerBatchBytes is the size of the batch that MarkerBatch makes.
	markerBatchBytes = BatchHeaderBytes + 12 + markerKeyBytes + markerValueBytes + markerHeaderBytes
)

// StoredMarker is a marker as a partition has it.
type StoredMarker struct {
	Marker
	// FirstOffset is that of the transaction in this partition, or NoOffset if it wrote nothing here.
	FirstOffset int64
}

// IsTransactional reports whether the batch is part of a transaction. A marker is too.
func (b Batch) IsTransactional() bool { return b.int16At(attributesAt)&transactionalAttribute != 0 }

// IsControl reports whether the batch holds a marker, and no data.
func (b Batch) IsControl() bool { return b.int16At(attributesAt)&controlAttribute != 0 }

// SetTransactional makes a finished batch part of its producer's transaction, or no longer so.
func (b Batch) SetTransactional(transactional bool) {
	attributes := b.int16At(attributesAt) &^ transactionalAttribute
	if transactional {
		attributes |= transactionalAttribute
	}
	b.putInt16(attributesAt, attributes)
	b.seal()
}

// MarkerBatch returns the batch that stores a marker.
func MarkerBatch(marker StoredMarker, timestampMillis int64) Batch {
	var key [markerKeyBytes]byte
	if marker.Commit {
		key[markerKeyBytes-1] = 1
	}
	var value [markerValueBytes]byte
	binary.BigEndian.PutUint32(value[2:], uint32(marker.CoordinatorEpoch))
	header := append(make([]byte, 0, markerHeaderBytes), markerHeaderVersion)
	header = appendInt64(appendInt64(header, marker.Number), marker.FirstOffset)

	var builder BatchBuilder
	builder.Reset(make([]byte, 0, markerBatchBytes))
	builder.Add(timestampMillis, key[:], value[:], []RecordHeader{{Key: []byte(markerHeaderKey), Value: header}})
	Batch(builder.out).putInt16(attributesAt, transactionalAttribute|controlAttribute)
	return builder.Finish(CompressionNone, marker.ID, marker.Epoch, -1)
}

// Marker returns the marker that the batch stores, if it is one that MarkerBatch made.
func (b Batch) Marker() (marker StoredMarker, ok bool) {
	var layout recordLayout
	data := []byte(b[BatchHeaderBytes:])
	if !b.IsControl() || !b.IsTransactional() || b.Compression() != CompressionNone || !layout.parse(data) || layout.headerCount == 0 {
		return StoredMarker{}, false
	}
	name, at := readField(data, layout.headersAt)
	content, _ := readField(data, at)
	key, value, header := newReader(layout.key.of(data)), newReader(layout.value.of(data)), newReader(content.of(data))
	_, _, version := key.Int16(), value.Int16(), header.Int8()
	kind := key.Int16()
	marker.Marker = Marker{
		Producer: Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()},
		Number:   header.Int64(), Commit: kind == 1, CoordinatorEpoch: value.Int32(),
	}
	marker.FirstOffset = header.Int64()
	if key.Failed() || value.Failed() || header.Failed() || string(name.of(data)) != markerHeaderKey || version < markerHeaderVersion || kind&^1 != 0 {
		return StoredMarker{}, false
	}
	return marker, true
}
