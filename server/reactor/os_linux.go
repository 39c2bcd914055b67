package reactor

import "golang.org/x/sys/unix"

// sendQueueBytes is 0 for a socket that is gone.
func sendQueueBytes(fd int) int64 {
	bytes, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int64(bytes)
}

// adviseHugePages spares large copies most of their page faults and TLB misses.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
