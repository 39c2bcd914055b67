package reactor

import "golang.org/x/sys/unix"

// sendQueueBytes is 0 for a socket that is gone.
func sendQueueBytes(fd int) int64 {
	bytes, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
	return int64(bytes)
}

func adviseHugePages([]byte) {}
