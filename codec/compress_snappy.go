package codec

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
)

// Snappy comes as one raw block, or in Java's xerial framing:
//
//	| magic 8 | version 4 | oldest version that can read it 4 | size 4 | block | size 4 | block | ...
const xerialMagicBytes = 8

// xerialHeader has the only versions that kafka-python knows.
var xerialHeader = []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")

// inflateSnappy also reads S2, an extension of snappy that only Go has.
func inflateSnappy(dst, compressed []byte) (int, error) {
	out, err := xerial.DecodeCapped(dst, compressed)
	if errors.Is(err, xerial.ErrDstTooSmall) {
		return 0, errNoRoom
	}
	return len(out), err
}

func inflatePortableSnappy(dst, compressed []byte) (size int, err error) {
	if !bytes.HasPrefix(compressed, xerialHeader[:xerialMagicBytes]) {
		return inflateSnappyBlock(dst, compressed)
	}
	rest, known := bytes.CutPrefix(compressed, xerialHeader)
	if !known {
		return 0, notPortable(CompressionSnappy, "is not in version 1 of the xerial framing")
	}
	for len(rest) > 0 {
		if len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return 0, xerial.ErrMalformed
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		blockBytes, err := inflateSnappyBlock(dst[size:], rest[4:end])
		if err != nil {
			return 0, err
		}
		size, rest = size+blockBytes, rest[end:]
	}
	return size, nil
}

func inflateSnappyBlock(dst, block []byte) (int, error) {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return 0, err
	}
	if size > len(dst) {
		return 0, errNoRoom
	}
	if _, err = snappy.DecodeStrict(dst, block); err != nil {
		if _, lenientErr := snappy.Decode(dst, block); lenientErr == nil {
			return 0, notPortable(CompressionSnappy, "uses the extensions of S2")
		}
		return 0, err
	}
	return size, nil
}
