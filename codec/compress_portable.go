package codec

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/zstd"

	"github.com/echolog/echolog/internal/errcode"
)

// Go's decoders take more than those of Kafka's other clients, and a consumer stops
// for good at a batch that it cannot inflate. So a producer's batch must also be
// portable: in the part of its format that all clients read. Stored batches need
// not be, since the first release took them all.

// notPortable is not CorruptBatch, which Kafka's clients send again and again.
func notPortable(c Compression, flaw string) error {
	return errcode.Errorf(errcode.InvalidRecord, "not every Kafka client can read a batch whose %v data %s; change the producer's compression", c, flaw)
}

func isNotPortable(err error) bool { return errors.Is(err, errcode.InvalidRecord) }

// checkFraming is for data that has inflated without an error.
// Gzip and snappy are checked as they inflate.
func checkFraming(c Compression, data []byte) error {
	var flaw string
	switch c {
	case CompressionLZ4:
		flaw = lz4Flaw(data)
	case CompressionZstd:
		flaw = zstdFlaw(data)
	default:
	}
	if flaw != "" {
		return notPortable(c, flaw)
	}
	return nil
}

const notOneFrame = "is not exactly one frame"

// maxZstdWindowBytes is what the reference decoder allows a stream by default.
const maxZstdWindowBytes = 1 << 27

func zstdFlaw(data []byte) string {
	const blockHeaderBytes, runLengthBlock, checksumBytes = 3, 1, 4
	var header zstd.Header
	if header.Decode(data) != nil || header.Skippable {
		return notOneFrame
	}
	if header.WindowSize > maxZstdWindowBytes {
		return "asks for a window above 128 MiB"
	}
	at := header.HeaderSize
	for last := false; !last; {
		if len(data)-at < blockHeaderBytes {
			return notOneFrame
		}
		block := int(data[at]) | int(data[at+1])<<8 | int(data[at+2])<<16
		size := block >> 3
		if block>>1&0b11 == runLengthBlock {
			size = 1
		}
		at, last = at+blockHeaderBytes+size, block&1 != 0
	}
	if header.HasCheckSum {
		at += checksumBytes
	}
	if at != len(data) {
		return notOneFrame
	}
	return ""
}

// An LZ4 frame, with little-endian numbers:
//
//	| magic 4 | flags 1 | block limit 1 | content size 8, if flagged | header checksum 1 |
//	| block size 4 | block | checksum 4, if flagged | ... | 0 4 | checksum 4, if flagged |
const (
	lz4Magic            = 0x184d2204
	lz4ShortHeaderBytes = 7

	lz4ContentChecksum = 1 << 2
	lz4ContentSize     = 1 << 3
	lz4BlockChecksums  = 1 << 4
	lz4Independent     = 1 << 5
	lz4Version1        = 1 << 6
	lz4BlockLimitMask  = 0x70
	// lz4Stored in a block's size says that the block is not compressed.
	lz4Stored = 1 << 31
)

func lz4Flaw(data []byte) string {
	if len(data) < lz4ShortHeaderBytes || binary.LittleEndian.Uint32(data) != lz4Magic {
		return notOneFrame
	}
	flags, at := data[4], lz4ShortHeaderBytes
	switch {
	case flags&lz4Independent == 0:
		return "has linked blocks"
	case flags&^(lz4ContentChecksum|lz4ContentSize|lz4BlockChecksums) != lz4Version1|lz4Independent, data[5]&^lz4BlockLimitMask != 0:
		return "names a dictionary or sets reserved flags"
	case flags&lz4ContentSize != 0:
		at += 8
	}
	for afterEmpty := false; len(data)-at >= 4; {
		head := binary.LittleEndian.Uint32(data[at:])
		size := int(head &^ lz4Stored)
		switch at += 4; {
		case head == 0 && flags&lz4ContentChecksum != 0 && at+4 == len(data), head == 0 && flags&lz4ContentChecksum == 0 && at == len(data):
			return ""
		case head == 0, size > len(data)-at:
			return notOneFrame
		case afterEmpty:
			return "goes on after an empty block" // Java takes that for the end.
		case head&lz4Stored == 0 && !endsInLiterals(data[at:at+size]):
			return "has a block that does not end in five literals"
		}
		if at, afterEmpty = at+size, size == 0; flags&lz4BlockChecksums != 0 {
			at += 4
		}
	}
	return notOneFrame
}

// endsInLiterals checks a rule of LZ4 blocks on which the reference decoder relies. A block
// is a row of sequences: a token with two lengths, literals, and but for the last a match.
func endsInLiterals(block []byte) bool {
	const lastLiterals, longLength, matchOffsetBytes = 5, 15, 2
	for at := 0; at < len(block); {
		first, token := at == 0, int(block[at])
		literals := token >> 4
		if at++; literals == longLength {
			literals, at = extendLZ4Length(block, at, literals)
		}
		if at += literals; at >= len(block) {
			return at == len(block) && (first || literals >= lastLiterals)
		}
		if at += matchOffsetBytes; token&longLength == longLength {
			_, at = extendLZ4Length(block, at, 0)
		}
	}
	return false
}

func extendLZ4Length(block []byte, at, length int) (extended, next int) {
	for more := true; more && at < len(block); at++ {
		length, more = length+int(block[at]), block[at] == 0xff
	}
	return length, at
}
