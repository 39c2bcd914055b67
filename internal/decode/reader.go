// Package decode has the reader under every parser of binary messages and files.
//
// This package is not a public Go API.
package decode

import "encoding/binary"

// Reader takes fields off the front of some bytes. Fixed-size integers are
// big-endian. After its first failure it is empty and yields zeros, so a parser
// checks once, at the end. It never allocates.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader whose results are views of data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Len is the number of bytes left.
func (r *Reader) Len() int { return len(r.rest) }

// Failed reports whether a field was cut short, or a requirement did not hold.
func (r *Reader) Failed() bool { return r.failed }

// Done reports whether all bytes were read, with no failure.
func (r *Reader) Done() bool { return !r.failed && len(r.rest) == 0 }

// Fail puts the Reader in its failed state.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Require fails the Reader unless a condition holds, and returns the condition.
func (r *Reader) Require(holds bool) bool {
	if !holds {
		r.Fail()
	}
	return holds
}

// Take returns the next bytes, or nil if there are too few. Appending to them cannot reach the rest.
func (r *Reader) Take(size int) []byte {
	if uint(size) > uint(len(r.rest)) {
		r.Fail()
		return nil
	}
	field := r.rest[:size:size]
	r.rest = r.rest[size:]
	return field
}

// Rest takes all the bytes left.
func (r *Reader) Rest() []byte { return r.Take(len(r.rest)) }

// Int8 reads one byte.
func (r *Reader) Int8() int8 {
	if len(r.rest) < 1 {
		r.Fail()
		return 0
	}
	value := r.rest[0]
	r.rest = r.rest[1:]
	return int8(value)
}

// Bool reads one byte, which is true unless it is zero.
func (r *Reader) Bool() bool { return r.Int8() != 0 }

// Int16 reads two bytes.
func (r *Reader) Int16() int16 {
	if len(r.rest) < 2 {
		r.Fail()
		return 0
	}
	value := binary.BigEndian.Uint16(r.rest)
	r.rest = r.rest[2:]
	return int16(value)
}

// Int32 reads four bytes.
func (r *Reader) Int32() int32 {
	if len(r.rest) < 4 {
		r.Fail()
		return 0
	}
	value := binary.BigEndian.Uint32(r.rest)
	r.rest = r.rest[4:]
	return int32(value)
}

// Int64 reads eight bytes.
func (r *Reader) Int64() int64 {
	if len(r.rest) < 8 {
		r.Fail()
		return 0
	}
	value := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return int64(value)
}

// Varint reads a zigzag varint.
func (r *Reader) Varint() int64 {
	value, size := binary.Varint(r.rest)
	if !r.Require(size > 0) {
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

// Varint32 reads a zigzag varint that must fit 32 bits.
func (r *Reader) Varint32() int32 {
	value := r.Varint()
	if !r.Require(value == int64(int32(value))) {
		return 0
	}
	return int32(value)
}

// Uvarint32 reads an unsigned varint of at most five bytes, which must fit an int32.
func (r *Reader) Uvarint32() int32 {
	value, size := binary.Uvarint(r.rest)
	if !r.Require(size > 0 && size <= binary.MaxVarintLen32 && value < 1<<31) {
		return 0
	}
	r.rest = r.rest[size:]
	return int32(value)
}

// Count vets a number of items that was just read. It refuses one that the bytes
// left cannot hold, so that no claim costs more memory than the input backs.
func (r *Reader) Count(claimed int64, minItemBytes int) int {
	if uint64(claimed) > uint64(len(r.rest)/minItemBytes) {
		r.Fail()
		return 0
	}
	return int(claimed)
}
