package broker

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

// diskSpaceTimeout bounds the wait for a disk that hangs.
const diskSpaceTimeout = 2 * time.Second

// DirDescription is what the data directory holds.
type DirDescription struct {
	Path                  string
	FreeBytes, TotalBytes int64
	// Logs are in the order of topic and partition.
	Logs []LogSize
}

// LogSize is the size of one replica's segments.
type LogSize struct {
	Topic     string
	Partition int32
	Bytes     int64
}

// DescribeDir describes the data directory. After an error, only the path is set.
func (b *Broker) DescribeDir(ctx context.Context) (DirDescription, error) {
	path, err := filepath.Abs(b.config.Dir.Path())
	dir := DirDescription{Path: path}
	if err == nil {
		dir.FreeBytes, dir.TotalBytes, err = b.DiskSpace(ctx)
	}
	if err != nil {
		return dir, errcode.Errorf(errcode.StorageFailure, "the data directory cannot be examined: %v", err)
	}
	for id, p := range b.Cluster().Partitions {
		status := p.Status()
		dir.Logs = append(dir.Logs, LogSize{Topic: status.Topic, Partition: id.Index, Bytes: status.Bytes})
	}
	slices.SortFunc(dir.Logs, func(a, b LogSize) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return dir, nil
}

// DiskSpace describes the volume that holds the data directory. A disk that hangs
// keeps one goroutine, however often it is asked.
func (b *Broker) DiskSpace(ctx context.Context) (freeBytes, totalBytes int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, diskSpaceTimeout)
	defer cancel()
	select {
	case b.askingSpace <- struct{}{}:
	case <-ctx.Done():
		return 0, 0, ctx.Err()
	}
	var free, total int64
	answered := make(chan error, 1)
	go func() {
		var err error
		free, total, err = b.config.Dir.DiskSpace()
		<-b.askingSpace
		answered <- err
	}()
	select {
	case err := <-answered:
		return free, total, err
	case <-ctx.Done():
		return 0, 0, ctx.Err()
	}
}
