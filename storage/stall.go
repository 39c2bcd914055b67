package storage

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

// Stall is a call to the disk that has yet to return.
type Stall struct {
	vfs.Stall
	// InLog says that the path belongs to Partition.
	InLog     bool
	Partition codec.PartitionID
}

// Tick passes time, about twice a second, and returns the calls that have been in
// progress since an earlier Tick. It does not touch the disk.
func (d *Dir) Tick() (stalls []Stall) {
	calls := d.watchdog.Sweep()
	d.syncSlots.SetSpare(len(calls))
	d.journal.tick()
	for _, call := range calls {
		stall := Stall{Stall: call}
		names := strings.Split(strings.TrimPrefix(call.Path, d.topicsPath()), string(filepath.Separator))
		if len(names) > 2 && stall.Partition.Topic.UnmarshalText([]byte(names[1])) == nil {
			index, err := strconv.ParseUint(names[2], 10, 31)
			stall.Partition.Index, stall.InLog = int32(index), err == nil
		}
		stalls = append(stalls, stall)
	}
	return stalls
}

// KeepLocked makes Close leave the lock to the end of the process. It is for a
// caller that gives up on a call that hangs, since that may still write.
func (d *Dir) KeepLocked() { d.keepLocked.Store(true) }
