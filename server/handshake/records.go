package handshake

import "encoding/binary"

// A TLS record, whose length counts the body.
//
//	| type 1 | version 2 | length 2 | body ... |
const (
	handshakeRecord   = 22
	recordHeaderBytes = 5
)

// Records follows the boundaries in a stream of TLS records. crypto/tls takes as much as it
// is given, and keeps the excess where nobody can see it. Given no more than Want, it has none.
type Records struct {
	header       [recordHeaderBytes]byte
	headerFilled int
	// bodyLeft is 0 while a header is read.
	bodyLeft int
}

// Want is how far the present header or body goes on. It is above 0.
func (r *Records) Want() int {
	if r.bodyLeft > 0 {
		return r.bodyLeft
	}
	return recordHeaderBytes - r.headerFilled
}

// Advance passes data, which is no longer than Want.
func (r *Records) Advance(data []byte) {
	if r.bodyLeft > 0 {
		r.bodyLeft -= len(data)
		return
	}
	if r.headerFilled += copy(r.header[r.headerFilled:], data); r.headerFilled == recordHeaderBytes {
		r.headerFilled, r.bodyLeft = 0, int(binary.BigEndian.Uint16(r.header[3:]))
	}
}

// Begins reports whether the first bytes of a connection are those of a TLS handshake.
func Begins(prefix []byte) bool {
	return len(prefix) >= 2 && prefix[0] == handshakeRecord && prefix[1] == 3
}
