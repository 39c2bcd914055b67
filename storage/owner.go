package storage

import "github.com/echolog/echolog/storage/vfs"

// Owner is whose a data directory is.
type Owner struct {
	BrokerID int32
	// UsesZooKeeper says that the broker has joined a cluster, or has begun to found one.
	UsesZooKeeper bool
}

// ReadOwner takes no lock and changes nothing. The error is fs.ErrNotExist for a directory that no broker has used.
func ReadOwner(fileSystem vfs.FS, path string) (Owner, error) {
	d := &Dir{fs: fileSystem, path: path}
	err := d.readLabel()
	return Owner{BrokerID: d.label.BrokerID, UsesZooKeeper: d.label.ZooKeeper || d.label.Founding}, err
}
