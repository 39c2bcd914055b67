package codec

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/echolog/echolog/internal/errcode"
)

// Compression says how a batch's records are compressed.
type Compression int8

// The numbers are Kafka's.
const (
	CompressionNone Compression = iota
	CompressionGzip
	CompressionSnappy
	CompressionLZ4
	CompressionZstd
)

var compressionNames = []string{"none", "gzip", "snappy", "lz4", "zstd"}

func (c Compression) String() string {
	if c < 0 || int(c) >= len(compressionNames) {
		return fmt.Sprintf("compression %d", int8(c))
	}
	return compressionNames[c]
}

// ParseCompression is the inverse of String, in any case.
func ParseCompression(name string) (Compression, error) {
	index := slices.Index(compressionNames, strings.ToLower(name))
	if index < 0 {
		return CompressionNone, errcode.Errorf(errcode.UnsupportedCompression, "%.32q is not one of %s", name, strings.Join(compressionNames, ", "))
	}
	return Compression(index), nil
}

// zstdWindowBytes keeps an encoder small; few batches are larger.
const zstdWindowBytes = 1 << 20

// Encoders are made on first use, and the collector takes back idle ones.
var (
	gzipWriters = sync.Pool{New: func() any { return mustConfigure(gzip.NewWriterLevel(nil, gzip.DefaultCompression)) }}
	lz4Writers  = sync.Pool{New: func() any {
		writer := lz4.NewWriter(nil)
		return mustConfigure(writer, writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)))
	}}
	zstdEncoders = sync.Pool{New: func() any {
		return mustConfigure(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdWindowBytes), zstd.WithEncoderCRC(false)))
	}}
)

// mustConfigure is for constructors that fail only on their options, which are constants.
func mustConfigure[Coder any](coder Coder, err error) Coder {
	if err != nil {
		panic(err)
	}
	return coder
}

// deflate compresses records into a buffer that the caller releases.
func deflate(c Compression, records []byte) *scratchBuffer {
	// Snappy's worst case is the worst of all four, so the output never moves.
	const framingBytes = 1 << 10
	out := getScratch(len(records) + len(records)/6 + framingBytes)
	switch c {
	case CompressionGzip:
		out.bytes = deflateStream(&gzipWriters, out.bytes[:0], records)
	case CompressionSnappy:
		out.bytes = s2.EncodeSnappy(out.bytes, records)
	case CompressionLZ4:
		out.bytes = deflateStream(&lz4Writers, out.bytes[:0], records)
	case CompressionZstd:
		encoder := zstdEncoders.Get().(*zstd.Encoder)
		out.bytes = encoder.EncodeAll(records, out.bytes[:0])
		zstdEncoders.Put(encoder)
	default:
		panic("codec: cannot compress with " + c.String())
	}
	return out
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func deflateStream(writers *sync.Pool, dst, records []byte) []byte {
	writer, out := writers.Get().(streamWriter), bytes.NewBuffer(dst)
	defer writers.Put(writer)
	writer.Reset(out)
	// These fail only if out does, and a bytes.Buffer never does.
	_, _ = writer.Write(records)
	_ = writer.Close()
	dst = out.Bytes()
	*out = bytes.Buffer{} // The pooled writer must not pin dst.
	return dst
}
