package codec

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/echolog/echolog/internal/errcode"
)

const (
	// The first try has room for this many times the compressed size.
	likelyInflation = 12
	// Each further try has this many times more, so that all the failed tries
	// together cost little more than the last.
	inflationGrowth  = 4
	minInflatedBytes = 64 << 10
	// zstd reports a lack of room inside a block as corruption. With a spare
	// block it always gets past the room it was given before it fails.
	inflationSlackBytes = 129 << 10
)

// strictness says what inflate accepts.
type strictness bool

const (
	anyReadable  strictness = false
	onlyPortable strictness = true
)

var errNoRoom = errors.New("no room to inflate")

// inflater holds the decoders, each made on first use. None keeps a window of
// its own beyond 64 KiB, and the collector takes back idle inflaters.
type inflater struct {
	source bytes.Reader
	gzip   *gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

// inflate decompresses records into a buffer that the caller releases. Sizes
// that the input claims are never believed: every decoder writes into a buffer
// of fixed size, and no such buffer is larger than maxBytes and the slack.
func inflate(c Compression, compressed []byte, maxBytes int, accept strictness) (*scratchBuffer, error) {
	if c > CompressionZstd {
		return nil, errcode.Errorf(errcode.UnsupportedCompression, "a batch uses %v; use none, gzip, snappy, lz4 or zstd", c)
	}
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	defer in.source.Reset(nil)

	for room := max(len(compressed)*likelyInflation, minInflatedBytes); ; room *= inflationGrowth {
		room = min(room, maxBytes)
		out := getScratch(room + inflationSlackBytes)
		size, err := in.inflateInto(out.bytes[:len(out.bytes):len(out.bytes)], c, compressed, accept)
		if err == nil && accept == onlyPortable && size <= room {
			err = checkFraming(c, compressed)
		}
		if err == nil && size <= room {
			out.bytes = out.bytes[:size]
			return out, nil
		}
		out.release()
		if isNotPortable(err) {
			return nil, err
		}
		if size <= room && !errors.Is(err, errNoRoom) {
			return nil, errcode.Errorf(errcode.CorruptBatch, "a batch's records are not valid %v: %v", c, err)
		}
		if room == maxBytes {
			return nil, errcode.Errorf(errcode.TooLarge, "a batch inflates to more than the limit of %d bytes; send less at once", maxBytes)
		}
	}
}

func (in *inflater) inflateInto(dst []byte, c Compression, compressed []byte, accept strictness) (size int, err error) {
	switch c {
	case CompressionGzip:
		return in.inflateGzip(dst, compressed, accept)
	case CompressionSnappy:
		if accept == onlyPortable {
			return inflatePortableSnappy(dst, compressed)
		}
		return inflateSnappy(dst, compressed)
	case CompressionLZ4:
		return in.inflateLZ4(dst, compressed)
	default:
		return in.inflateZstd(dst, compressed)
	}
}

func (in *inflater) inflateGzip(dst, compressed []byte, accept strictness) (int, error) {
	if in.gzip == nil {
		in.gzip = new(gzip.Reader)
	}
	in.source.Reset(compressed)
	if err := in.gzip.Reset(&in.source); err != nil {
		return 0, err
	}
	in.gzip.Multistream(accept == anyReadable)
	size, err := readToEnd(dst, in.gzip)
	if err == nil && in.source.Len() > 0 {
		return 0, notPortable(CompressionGzip, "is not exactly one member")
	}
	return size, err
}

func (in *inflater) inflateLZ4(dst, compressed []byte) (int, error) {
	if in.lz4 == nil {
		in.lz4 = lz4.NewReader(nil)
	}
	in.source.Reset(compressed)
	in.lz4.Reset(&in.source)
	defer in.lz4.Reset(nil) // Gives the block buffers back to the library.
	return readToEnd(dst, in.lz4)
}

func (in *inflater) inflateZstd(dst, compressed []byte) (int, error) {
	if in.zstd == nil {
		in.zstd = mustConfigure(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)))
	}
	out, err := in.zstd.DecodeAll(compressed, dst[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return 0, errNoRoom
	}
	return len(out), err
}

// readToEnd differs from io.ReadFull in telling a stream that ended from one cut short.
func readToEnd(dst []byte, stream io.Reader) (size int, err error) {
	for size < len(dst) {
		n, err := stream.Read(dst[size:])
		size += n
		if errors.Is(err, io.EOF) {
			return size, nil
		}
		if err != nil {
			return size, err
		}
	}
	return size, errNoRoom
}
