package codec

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

// foreignBatches returns plain compressed in the ways of other clients. The
// streams do not declare their size.
func foreignBatches(t *testing.T, plain Batch) map[string]Batch {
	records := plain[BatchHeaderBytes:]
	stream := func(c Compression, open func(io.Writer) io.WriteCloser) Batch {
		var out bytes.Buffer
		writer := open(&out)
		_, err := writer.Write(records)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return withRecords(plain, c, out.Bytes())
	}
	return map[string]Batch{
		"gzip":          stream(CompressionGzip, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }),
		"lz4":           stream(CompressionLZ4, func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }),
		"zstd stream":   stream(CompressionZstd, func(w io.Writer) io.WriteCloser { return mustConfigure(zstd.NewWriter(w)) }),
		"zstd sized":    withRecords(plain, CompressionZstd, mustConfigure(zstd.NewWriter(nil)).EncodeAll(records, nil)),
		"snappy raw":    withRecords(plain, CompressionSnappy, snappy.Encode(nil, records)),
		"snappy xerial": withRecords(plain, CompressionSnappy, xerial.Encode(nil, records)),
	}
}

func compressibleRecords(count int) []Record {
	records := make([]Record, count)
	for i := range records {
		records[i] = Record{Offset: int64(i), Value: bytes.Repeat(fmt.Appendf(nil, "record %d ", i), 300)}
	}
	return records
}

func TestInflationStopsExactlyAtTheCap(t *testing.T) {
	for _, count := range []int{1, 50, 400} {
		records := compressibleRecords(count)
		plain := buildBatch(CompressionNone, records...)
		size := len(plain) - BatchHeaderBytes
		for name, b := range foreignBatches(t, plain) {
			require.NoError(t, b.Admit(upTo(size)), name)
			requireRecords(t, records, b)
			for _, limit := range []int{size - 1, size / 2, size / 5} {
				require.ErrorIs(t, b.Admit(upTo(limit)), errcode.TooLarge, "%s under %d", name, limit)
			}
		}
	}
}

func TestInflationBombsCostLittleMemory(t *testing.T) {
	const bombBytes, limit = 32 << 20, 2 << 20
	for name, b := range foreignBatches(t, buildBatch(CompressionNone, Record{Value: make([]byte, bombBytes)})) {
		require.Less(t, len(b), limit, name)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := b.Admit(upTo(limit))
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, errcode.TooLarge, name)
		// An lz4 frame may ask for two blocks of 4 MiB, whatever the limit.
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(bombBytes*2/3), name)
	}
}

func TestStreamsCutShortAreCorrupt(t *testing.T) {
	for name, b := range foreignBatches(t, buildBatch(CompressionNone, compressibleRecords(3)...)) {
		for size := BatchHeaderBytes; size < len(b); size++ {
			cut := withRecords(b, b.Compression(), b[BatchHeaderBytes:size])
			require.Contains(t, []errcode.Code{errcode.CorruptBatch, errcode.InvalidRecord}, errcode.Of(cut.Admit(upTo(1<<20))), "%s cut to %d of %d", name, size, len(b))
		}
		require.NoError(t, b.Admit(upTo(1<<20)), "a failure must not spoil the pooled %s decoder", name)
	}
}

func TestCompressedRecordsOutliveTheNextReset(t *testing.T) {
	for _, c := range allCompressions[1:] {
		records := compressibleRecords(2)
		first := buildBatch(c, records[0])
		require.Equal(t, c, first.Compression())
		var reader RecordReader
		var record Record
		require.NoError(t, reader.Reset(first, 1<<20))
		require.True(t, reader.Next(&record))
		require.NoError(t, reader.Reset(buildBatch(c, records[1]), 1<<20))
		require.Equal(t, records[0], record)
	}
}

func TestCompressionNames(t *testing.T) {
	for _, c := range allCompressions {
		parsed, err := ParseCompression(c.String())
		require.NoError(t, err)
		require.Equal(t, c, parsed)
	}
	_, err := ParseCompression("brotli")
	require.ErrorContains(t, err, "none, gzip, snappy, lz4, zstd")
	require.ErrorIs(t, withRecords(buildBatch(CompressionNone, Record{}), 5, nil).Admit(upTo(1<<20)), errcode.UnsupportedCompression)
}
