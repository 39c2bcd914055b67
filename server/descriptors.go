package server

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/storage"
)

// The process's descriptors are shared out, so that no number of partitions can
// lock clients out: a third for connections, and a quarter for the files that logs
// keep open. The rest is for peers, for slow readers, which take a second one, and
// for files that are open only during a call.
const (
	connectionsDivisor = 3
	logFilesDivisor    = 4

	maxDefaultConnections = 100_000
)

func descriptorLimit() (int64, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the descriptor limit: %w", err)
	}
	return int64(min(limit.Cur, 1<<31)), nil
}

func defaultMaxConnections() (int, error) {
	limit, err := descriptorLimit()
	return int(min(limit/connectionsDivisor, maxDefaultConnections)), err
}

func limitLogFiles(dir *storage.Dir) error {
	limit, err := descriptorLimit()
	dir.LimitOpenFiles(limit / logFilesDivisor)
	return err
}
