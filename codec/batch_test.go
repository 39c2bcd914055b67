package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/internal/errcode"
)

var allCompressions = []Compression{CompressionNone, CompressionGzip, CompressionSnappy, CompressionLZ4, CompressionZstd}

func drawRecords(t *rapid.T) []Record {
	// Repeats make fields long enough for every size of varint, and compressible.
	present := rapid.Custom(func(t *rapid.T) []byte {
		repeats := rapid.SampledFrom([]int{0, 1, 1, 16, 2000}).Draw(t, "repeats")
		return bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "bytes"), repeats)
	})
	field := rapid.OneOf(rapid.Just[[]byte](nil), present)
	records := make([]Record, rapid.IntRange(1, 12).Draw(t, "count"))
	for i := range records {
		records[i] = Record{
			Offset:          int64(i),
			TimestampMillis: rapid.Int64Range(-1, 1<<50).Draw(t, "timestamp"),
			Key:             field.Draw(t, "key"),
			Value:           field.Draw(t, "value"),
		}
		for range rapid.IntRange(0, 2).Draw(t, "headers") {
			records[i].Headers = append(records[i].Headers, RecordHeader{present.Draw(t, "name"), field.Draw(t, "header")})
		}
	}
	return records
}

func buildBatch(c Compression, records ...Record) Batch {
	var builder BatchBuilder
	builder.Reset(nil)
	for _, r := range records {
		builder.Add(r.TimestampMillis, r.Key, r.Value, r.Headers)
	}
	return builder.Finish(c, NoProducer, -1, -1)
}

func readRecords(b Batch) ([]Record, error) {
	var reader RecordReader
	if err := reader.Reset(b, MaxBatchBytes); err != nil {
		return nil, err
	}
	var records []Record
	for record := (Record{}); reader.Next(&record); record = (Record{}) {
		records = append(records, record)
	}
	return records, reader.Err()
}

func requireRecords(t require.TestingT, want []Record, b Batch) {
	require.NoError(t, b.CheckCRC())
	got, err := readRecords(b)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// withRecords gives b other bytes after its header, as a foreign client would.
func upTo(inflatedBytes int) Admission { return Admission{MaxInflatedBytes: inflatedBytes} }

func withRecords(b Batch, c Compression, records []byte) Batch {
	b = slices.Concat(b[:BatchHeaderBytes], records)
	b.putInt16(attributesAt, int16(c))
	b.seal()
	return b
}

func TestBatchRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, c := drawRecords(t), rapid.SampledFrom(allCompressions).Draw(t, "compression")
		var builder BatchBuilder
		builder.Reset([]byte("head"))
		for _, r := range records {
			before := builder.Bytes()
			builder.Add(r.TimestampMillis, r.Key, r.Value, r.Headers)
			require.LessOrEqual(t, builder.Bytes()-before, RecordBytes(r.Key, r.Value, r.Headers))
		}
		require.Equal(t, len(records), builder.Count())
		limit := builder.Bytes()
		out := builder.Finish(c, 7, 3, 40)
		require.Equal(t, "head", string(out[:4]))

		b, rest, err := NextBatch(out[4:])
		require.NoError(t, err)
		require.Empty(t, rest)
		sent := slices.Clone(b)
		require.NoError(t, b.Admit(upTo(limit)), "compression never takes a batch past a limit")
		require.Equal(t, sent, b)

		b.Stamp(1000, 5)
		for i := range records {
			records[i].Offset += 1000
		}
		requireRecords(t, records, b)
		require.EqualValues(t, 1000+len(records), b.NextOffset())
		require.EqualValues(t, 39+len(records), b.LastSequence())
		require.Equal(t, []int64{5, 7, 3}, []int64{int64(b.LeaderEpoch()), b.ProducerID(), int64(b.ProducerEpoch())})
	})
}

func TestBatchBytesMatchAnotherImplementation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		ours := buildBatch(CompressionNone, records...)
		theirs := kmsg.RecordBatch{
			PartitionLeaderEpoch: -1, Magic: 2, CRC: int32(ours.computeCRC()),
			LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
			FirstTimestamp: records[0].TimestampMillis, MaxTimestamp: -1,
			ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		}
		for i, r := range records {
			record := kmsg.Record{TimestampDelta64: r.TimestampMillis - theirs.FirstTimestamp, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
			for _, h := range r.Headers {
				record.Headers = append(record.Headers, kmsg.Header{Key: string(h.Key), Value: h.Value})
			}
			record.Length = int32(len(record.AppendTo(nil)) - 1)
			theirs.Records = record.AppendTo(theirs.Records)
			theirs.MaxTimestamp = max(theirs.MaxTimestamp, r.TimestampMillis)
		}
		theirs.Length = int32(len(theirs.AppendTo(nil)) - 12)
		require.Equal(t, theirs.AppendTo(nil), []byte(ours))
	})
}

func TestBatchCRCIsCastagnoliAndSeesEveryCoveredByte(t *testing.T) {
	require.EqualValues(t, 0xE3069283, Batch(append(make([]byte, attributesAt), "123456789"...)).computeCRC())
	b := buildBatch(CompressionNone, Record{Value: []byte("value")})
	for at := batchCRCAt; at < len(b); at++ {
		b[at] ^= 1
		require.ErrorIs(t, b.CheckCRC(), errcode.CorruptBatch, "byte %d", at)
		b[at] ^= 1
	}
}

func TestNextBatchRefusesImpossibleBatches(t *testing.T) {
	b := buildBatch(CompressionNone, Record{})
	for size := range b {
		_, _, err := NextBatch(b[:size])
		require.ErrorIs(t, err, errcode.CorruptBatch)
	}
	for _, length := range []int32{math.MinInt32, -1, 0, 48, math.MaxInt32} {
		b.putInt32(batchLengthAt, length)
		_, err := BatchSize(b)
		require.ErrorIs(t, err, errcode.CorruptBatch)
	}
	b[batchMagicAt] = 1
	_, _, err := NextBatch(b)
	require.ErrorIs(t, err, errcode.UnsupportedFormat)
}

func TestLastSequenceWraps(t *testing.T) {
	b := buildBatch(CompressionNone, Record{}, Record{}, Record{})
	b.SetProducer(1, 0, math.MaxInt32-1)
	require.NoError(t, b.CheckCRC())
	require.Zero(t, b.LastSequence())
}

func TestAdmitRefusesHeadersThatLie(t *testing.T) {
	claim := func(count int32) func(Batch) {
		return func(b Batch) { b.putInt32(recordCountAt, count); b.putInt32(lastOffsetDeltaAt, count-1) }
	}
	for name, lie := range map[string]func(Batch){
		"no records":        claim(0),
		"negative count":    claim(-1),
		"too few":           claim(1),
		"too many":          claim(3),
		"billions":          claim(math.MaxInt32),
		"offset gap":        func(b Batch) { b.putInt32(lastOffsetDeltaAt, 9) },
		"transactional":     func(b Batch) { b[attributesAt+1] |= transactionalAttribute },
		"control":           func(b Batch) { b[attributesAt+1] |= controlAttribute },
		"delete horizon":    func(b Batch) { b[attributesAt+1] |= 1 << 6 },
		"negative sequence": func(b Batch) { b.SetProducer(1, 0, -1) },
		"negative producer": func(b Batch) { b.SetProducer(-2, 0, 0) },
	} {
		for _, c := range allCompressions {
			b := buildBatch(c, Record{Value: make([]byte, 500)}, Record{})
			lie(b)
			require.ErrorIs(t, b.Admit(upTo(1<<20)), errcode.InvalidRecord, "%s, %v", name, c)
		}
	}
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	record := func(fields ...int64) []byte {
		body := []byte{0}
		for _, field := range fields {
			body = binary.AppendVarint(body, field)
		}
		return append(binary.AppendVarint(nil, int64(len(body))), body...)
	}
	header := buildBatch(CompressionNone, Record{})
	require.NoError(t, withRecords(header, CompressionNone, record(0, 0, -1, -1, 0)).Admit(upTo(1<<20)))

	for name, records := range map[string][]byte{
		"empty record":           {0},
		"negative length":        {1},
		"length past the end":    {100, 0},
		"wrong offset delta":     record(0, 1, -1, -1, 0),
		"key past the end":       record(0, 0, 50, -1, 0),
		"value of 2 GB":          record(0, 0, -1, math.MaxInt32, 0),
		"value length below -1":  record(0, 0, -1, -2, 0),
		"negative header count":  record(0, 0, -1, -1, -1),
		"billions of headers":    record(0, 0, -1, -1, math.MaxInt32),
		"null header key":        record(0, 0, -1, -1, 1, -1, -1),
		"bytes after the fields": record(0, 0, -1, -1, 0, 0),
		"six-byte varint":        {22, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0},
	} {
		b := withRecords(header, CompressionNone, records)
		require.ErrorIs(t, b.Admit(upTo(1<<20)), errcode.InvalidRecord, name)
		_, err := readRecords(b)
		require.ErrorIs(t, err, errcode.CorruptBatch, name)
	}
}

func TestAdmitRequiresKeysOnlyWhenAsked(t *testing.T) {
	require.NoError(t, buildBatch(CompressionNone, Record{Key: []byte{}}).Admit(Admission{RequireKeys: true}))
	err := buildBatch(CompressionNone, Record{Key: []byte("k")}, Record{}).Admit(Admission{RequireKeys: true})
	require.ErrorIs(t, err, errcode.InvalidRecord)
	require.ErrorContains(t, err, "record 2 of a batch has no key")
}

func TestAdmitCorrectsTheMaxTimestamp(t *testing.T) {
	for _, claimed := range []int64{-1, 20, 99} {
		b := buildBatch(CompressionNone, Record{TimestampMillis: 10}, Record{TimestampMillis: 30}, Record{TimestampMillis: 20})
		b.putInt64(maxTimestampAt, claimed)
		b.seal()
		require.NoError(t, b.Admit(upTo(1<<20)))
		require.EqualValues(t, 30, b.MaxTimestamp())
		require.NoError(t, b.CheckCRC())
	}
}

func TestFilterKeepsOffsetsAndSequences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		b := buildBatch(rapid.SampledFrom(allCompressions).Draw(t, "compression"), records...)
		b.SetProducer(7, 1, 100)
		b.Stamp(0, 4)
		for range 2 {
			mask := rapid.Uint16().Draw(t, "mask")
			keep := func(r *Record) bool { return mask>>r.Offset&1 == 1 }
			filtered, err := b.Filter(nil, MaxBatchBytes, keep)
			require.NoError(t, err)
			records = append([]Record(nil), slices.DeleteFunc(records, func(r Record) bool { return !keep(&r) })...)
			requireRecords(t, records, filtered)

			size, err := BatchSize(filtered)
			require.NoError(t, err)
			require.Len(t, filtered, size)
			require.Equal(t, b.NextOffset(), filtered.NextOffset())
			require.Equal(t, b.LeaderEpoch(), filtered.LeaderEpoch())
			require.Equal(t, b[producerIDAt:recordCountAt], filtered[producerIDAt:recordCountAt])
			b = filtered
		}
	})
}

func TestRecordPathsDoNotAllocate(t *testing.T) {
	var (
		builder BatchBuilder
		reader  RecordReader
		record  Record
		out     []byte
	)
	value, headers := make([]byte, 100), []RecordHeader{{Key: []byte("k")}}
	read := 0
	require.Zero(t, testing.AllocsPerRun(10, func() {
		builder.Reset(out[:0])
		for range 100 {
			builder.Add(1, nil, value, headers)
		}
		out = builder.Finish(CompressionNone, NoProducer, -1, -1)
		if Batch(out).Admit(upTo(1<<20)) == nil && reader.Reset(out, 1<<20) == nil {
			for reader.Next(&record) {
				read++
			}
		}
	}))
	require.Equal(t, 1100, read)
}

// FuzzBatch holds that whatever is admitted can be read and compacted.
func FuzzBatch(f *testing.F) {
	for _, c := range allCompressions {
		f.Add([]byte(buildBatch(c, Record{Key: []byte("k"), Value: make([]byte, 300), Headers: []RecordHeader{{}}}, Record{})))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b, _, err := NextBatch(slices.Clone(data))
		if err != nil {
			return
		}
		b.seal()
		filtered, filterErr := b.Filter(nil, 1<<20, func(*Record) bool { return true })
		if b.Admit(upTo(1<<20)) != nil {
			return
		}
		require.NoError(t, filterErr)
		records, err := readRecords(b)
		require.NoError(t, err)
		require.Len(t, records, int(b.RecordCount()))
		requireRecords(t, records, filtered)
	})
}

func BenchmarkRecords(b *testing.B) {
	const count = 1000
	value := make([]byte, 100)
	var builder BatchBuilder
	var out []byte
	build := func() error {
		builder.Reset(out[:0])
		for range count {
			builder.Add(1, nil, value, nil)
		}
		out = builder.Finish(CompressionNone, NoProducer, -1, -1)
		return nil
	}
	read := func() error {
		var reader RecordReader
		var record Record
		if err := reader.Reset(out, MaxBatchBytes); err != nil {
			return err
		}
		for reader.Next(&record) {
			value = record.Value
		}
		return reader.Err()
	}
	require.NoError(b, build())
	for name, step := range map[string]func() error{
		"build": build,
		"admit": func() error { return Batch(out).Admit(upTo(MaxBatchBytes)) },
		"read":  read,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, step())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
		})
	}
}

func TestAnAppendTimeHoldsForEveryRecordAlsoAfterCompaction(t *testing.T) {
	for _, c := range allCompressions {
		value := make([]byte, 300)
		b := buildBatch(c, Record{TimestampMillis: 900, Value: value}, Record{TimestampMillis: 3, Value: value})
		b.SetAppendTime(50)
		require.NoError(t, b.CheckCRC())
		want := []Record{{TimestampMillis: 50, Value: value}, {Offset: 1, TimestampMillis: 50, Value: value}}
		requireRecords(t, want, b)
		left, err := b.Filter(nil, 1<<20, func(r *Record) bool { return r.Offset == 1 })
		require.NoError(t, err)
		requireRecords(t, want[1:], left)

		require.NoError(t, errors.Join(b.Admit(upTo(1<<20)), b.CheckCRC()))
		require.False(t, b.HasAppendTime(), "a producer cannot claim one")
		require.EqualValues(t, 900, b.MaxTimestamp())
	}
}
