package codec

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/internal/errcode"
)

func lz4Frame(t require.TestingT, data []byte, options ...lz4.Option) []byte {
	var out bytes.Buffer
	writer := lz4.NewWriter(&out)
	require.NoError(t, writer.Apply(options...))
	_, err := writer.Write(data)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return out.Bytes()
}

// lz4Blocks is a frame of blocks that have their sizes before them. The header is that of Java's client.
func lz4Blocks(blocks ...[]byte) []byte {
	return slices.Concat([]byte("\x04\x22\x4d\x18\x60\x40\x82"), slices.Concat(blocks...), make([]byte, 4))
}

func lz4Block(flag uint32, block []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, flag|uint32(len(block))), block...)
}

func gzipMember(data []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return out.Bytes()
}

func overwritten(data []byte, at int, with ...byte) []byte {
	copy(data[at:], with)
	return data
}

func TestABatchThatOnlyGoReadsIsRefusedButStaysReadable(t *testing.T) {
	want := Record{Value: make([]byte, 3000)}
	plain := buildBatch(CompressionNone, want)
	all := []byte(plain[BatchHeaderBytes:])
	head, tail := all[:14], all[14:]
	stored := func(data []byte) []byte { return lz4Block(lz4Stored, data) }
	// Past its head the record is zeros. This is the head, and a match for all but one of them.
	matchBytes := len(tail) - 1 - 19
	nearlyEndsInAMatch := slices.Concat([]byte{0xef}, head, []byte{1, 0}, bytes.Repeat([]byte{255}, matchBytes/255), []byte{byte(matchBytes % 255), 0x10, 0})
	zstdBlock := append([]byte{byte(len(all)<<3 | 1), byte(len(all) >> 5), 0}, all...)

	for _, odd := range []struct {
		flaw        string
		compression Compression
		data        []byte
	}{
		{"S2", CompressionSnappy, s2.Encode(nil, all)},
		{"S2", CompressionSnappy, slices.Concat(xerialHeader, binary.BigEndian.AppendUint32(nil, uint32(len(s2.Encode(nil, all)))), s2.Encode(nil, all))},
		{"version 1", CompressionSnappy, overwritten(xerial.Encode(nil, all), 11, 0)},
		{"one member", CompressionGzip, slices.Concat(gzipMember(head), gzipMember(tail))},
		{"linked", CompressionLZ4, overwritten(lz4Blocks(stored(all)), 4, 0x40, 0x40, 0xc0)},
		{"one frame", CompressionLZ4, slices.Concat(lz4Frame(t, head), lz4Frame(t, tail))},
		{"one frame", CompressionLZ4, lz4Frame(t, all, lz4.LegacyOption(true))},
		{"empty block", CompressionLZ4, lz4Blocks(stored(head), stored(nil), stored(tail))},
		{"five literals", CompressionLZ4, lz4Blocks(lz4Block(0, nearlyEndsInAMatch))},
		{"one frame", CompressionZstd, slices.Concat(zstd.EncodeTo(nil, head), zstd.EncodeTo(nil, tail))},
		{"one frame", CompressionZstd, slices.Concat([]byte("\x50\x2a\x4d\x18\x00\x00\x00\x00"), zstd.EncodeTo(nil, all))},
		{"window", CompressionZstd, slices.Concat([]byte("\x28\xb5\x2f\xfd\x00\x90"), zstdBlock)},
	} {
		t.Run(odd.compression.String()+" "+odd.flaw, func(t *testing.T) {
			b := withRecords(plain, odd.compression, odd.data)
			requireRecords(t, []Record{want}, b)
			err := b.Admit(upTo(1 << 20))
			require.ErrorIs(t, err, errcode.InvalidRecord)
			require.ErrorContains(t, err, odd.flaw)
		})
	}
	trailing := withRecords(plain, CompressionSnappy, append(xerial.Encode(nil, all), 0))
	require.ErrorIs(t, trailing.Admit(upTo(1<<20)), errcode.CorruptBatch)
	sizedForLess := lz4Frame(t, head, lz4.SizeOption(uint64(len(head))), lz4.ChecksumOption(false))[:lz4ShortHeaderBytes+8]
	require.ErrorContains(t, withRecords(plain, CompressionLZ4, slices.Concat(sizedForLess, stored(all), make([]byte, 4))).Admit(upTo(1<<20)), "size")
	require.NoError(t, withRecords(plain, CompressionLZ4, lz4Blocks(stored(all), stored(nil))).Admit(upTo(1<<20)))
}

func TestWhatOrdinaryEncodersWriteIsPortable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SliceOfN(rapid.ByteMax(3), 1, 300).Draw(t, "pattern")
		plain := buildBatch(CompressionNone, Record{Value: bytes.Repeat(pattern, rapid.IntRange(1, 300).Draw(t, "repeats"))})
		all, flag := []byte(plain[BatchHeaderBytes:]), func(name string) bool { return rapid.Bool().Draw(t, name) }
		options := []lz4.Option{lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(flag("checksum")), lz4.BlockChecksumOption(flag("block checksums"))}
		if flag("sized") {
			options = append(options, lz4.SizeOption(uint64(len(all))))
		}
		for _, b := range []Batch{
			withRecords(plain, CompressionLZ4, lz4Frame(t, all, options...)), withRecords(plain, CompressionZstd, zstd.EncodeTo(nil, all)),
			withRecords(plain, CompressionSnappy, snappy.Encode(nil, all)), withRecords(plain, CompressionSnappy, xerial.Encode(nil, all)),
		} {
			require.NoError(t, b.Admit(upTo(1<<20)))
		}
	})
}

// FuzzBatch reaches these only with data that inflates.
func FuzzFraming(f *testing.F) {
	f.Add(lz4Frame(f, make([]byte, 100)))
	f.Add(zstd.EncodeTo(nil, make([]byte, 100)))
	f.Fuzz(func(t *testing.T, data []byte) {
		longer := append(slices.Clone(data), 0)
		require.False(t, lz4Flaw(data) == "" && lz4Flaw(longer) == "", "a frame has one end")
		require.False(t, zstdFlaw(data) == "" && zstdFlaw(longer) == "", "a frame has one end")
	})
}
