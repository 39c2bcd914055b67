//go:build !windows

package perf

import (
	"time"

	"golang.org/x/sys/unix"
)

// sleepFinely may return early, after a signal.
func sleepFinely(duration time.Duration) {
	timeout := unix.NsecToTimeval(duration.Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &timeout)
}
