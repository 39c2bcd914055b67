package vfs

import "unsafe"

// directAlignment suits the positions, sizes and addresses of direct I/O on disks with blocks up to that size.
const directAlignment = 4096

const hugePageBytes = 2 << 20

// Aligned rounds a size up to whole blocks of direct I/O.
func Aligned(sizeBytes int) int { return (sizeBytes + directAlignment - 1) &^ (directAlignment - 1) }

// AlignedBuffer returns whole blocks for direct I/O, with room for sizeBytes. A large one
// lies in huge pages where it can, since a disk takes few long runs of memory faster than many short ones.
func AlignedBuffer(sizeBytes int) []byte {
	sizeBytes, alignment := Aligned(sizeBytes), directAlignment
	if sizeBytes >= hugePageBytes {
		alignment = hugePageBytes
	}
	buffer := make([]byte, sizeBytes+alignment)
	buffer = buffer[-uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))%uintptr(alignment):][:sizeBytes]
	if alignment == hugePageBytes {
		adviseHugePages(buffer)
	}
	return buffer
}
