// Package codec turns bytes into values and back: frames, native messages and
// record batches. It does no I/O.
//
// Messages on the data path are binary, and decoding them yields views of the
// input. Everything else is JSON, which can gain fields without a new version.
//
// This package is not a public Go API.
package codec
