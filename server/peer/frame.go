package peer

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/echolog/echolog/codec"
)

// A peer's frame is a native one with a checksum in place of the correlation id.
//
//	| length 4 | magic 1 | version 1 | type 2 | checksum 4 | message ... | batches ... |
//
// The checksum is the CRC32C of what precedes it, of the message, and of each
// batch's envelope: its offset, length, epoch and own CRC. That CRC covers the
// rest of the batch and the follower checks it, so no record is summed twice.
// In version 1 a checksum of 0 means that there is none.
const (
	versionAt  = codec.LengthBytes + 1
	checksumAt = codec.LengthBytes + 4
	headBytes  = codec.LengthBytes + codec.HeaderBytes
)

// ErrChecksum is a frame that changed on its way. It has no error code, since it
// says nothing of whether a request was carried out.
var ErrChecksum = errors.New("a frame from a peer does not match its checksum; if this recurs, check the network and the memory of both machines")

var checksumTable = crc32.MakeTable(crc32.Castagnoli)

func frameLength(head []byte) int { return int(binary.BigEndian.Uint32(head)) }

// seal sets the length and the checksum of frame, which batches will follow.
func seal(frame []byte, batches [][]byte) {
	batchBytes := 0
	for _, piece := range batches {
		batchBytes += len(piece)
	}
	codec.EndFrame(frame, batchBytes)
	sum := sumMessage(frame[:headBytes], frame[headBytes:])
	for _, piece := range batches {
		sum = sumEnvelopes(sum, piece)
	}
	binary.BigEndian.PutUint32(frame[checksumAt:], sum)
}

// verify checks the frame whose head was read last.
func (c *Conn) verify(message, batches []byte) error {
	claimed := binary.BigEndian.Uint32(c.head[checksumAt:])
	if claimed == 0 && c.version < codec.PeerVersionChecked {
		return nil
	}
	if claimed != sumEnvelopes(sumMessage(c.head[:], message), batches) {
		return ErrChecksum
	}
	return nil
}

func sumMessage(head, message []byte) uint32 {
	return crc32.Update(crc32.Checksum(head[:checksumAt], checksumTable), checksumTable, message)
}

// sumEnvelopes takes what is not a batch whole, so that any change to it shows too.
func sumEnvelopes(sum uint32, batches []byte) uint32 {
	for len(batches) > 0 {
		batch, rest, err := codec.NextBatch(batches)
		if err != nil {
			return crc32.Update(sum, checksumTable, batches)
		}
		sum, batches = crc32.Update(sum, checksumTable, batch.Envelope()), rest
	}
	return sum
}
