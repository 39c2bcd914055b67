// Package stack spares a short-lived goroutine the cost of growing its stack step by step.
//
// This package is not a public Go API.
package stack

// frameBytes makes the stack 16 KiB, the largest size that the runtime keeps a cache of.
const frameBytes = 10 << 10

// Grow is for the start of a goroutine that a client waits for. Each later step would copy
// and adjust all frames, which in all takes as long as a small request.
//
//go:noinline
func Grow() {
	var frame [frameBytes]byte
	keep(&frame)
}

//go:noinline
func keep(*[frameBytes]byte) {}
