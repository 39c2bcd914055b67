package storage

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/echolog/echolog/internal/feature"
)

// labelFormat gains the feature level in version 2, which the first release refuses.
var labelFormat = feature.NewFormat("directory label", feature.Level1, feature.Level2)

// label says whose a data directory is, and which formats it may hold.
type label struct {
	Version      int           `json:"version"`
	BrokerID     int32         `json:"broker_id"`
	ClusterID    string        `json:"cluster_id"`
	FeatureLevel feature.Level `json:"feature_level,omitempty"`
	// ZooKeeper says that the broker has joined a cluster there. The first release ignores it, and never sets it.
	ZooKeeper bool `json:"zookeeper,omitempty"`
	// Founding says that a single broker's metadata is being moved there, and must not change.
	Founding bool `json:"founding,omitempty"`
}

func (d *Dir) readLabel() error {
	path := filepath.Join(d.path, labelName)
	data, err := readFile(d.fs, path)
	if err != nil {
		return err
	}
	if d.label, err = parseLabel(data); isNewer(err) {
		return fmt.Errorf("the data directory %q: %w", d.path, err)
	} else if err != nil {
		return fmt.Errorf("%q is damaged, so restore it from a backup: %w", path, err)
	}
	d.level.Store(int32(d.label.FeatureLevel))
	return nil
}

func parseLabel(data []byte) (stored label, err error) {
	// The version is read alone, since another format may give other fields other types.
	var format struct {
		Version int64 `json:"version"`
	}
	if err := json.Unmarshal(data, &format); err != nil {
		return stored, err
	}
	if err := labelFormat.Check(format.Version); err != nil {
		return stored, err
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return stored, err
	}
	return stored, stored.FeatureLevel.Check()
}

func (d *Dir) writeLabel(next label) error {
	next.Version = labelFormat.At(next.FeatureLevel)
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := replaceFile(d.fs, filepath.Join(d.path, labelName), append(data, '\n')); err != nil {
		return withCode(err)
	}
	d.label = next
	d.level.Store(int32(next.FeatureLevel))
	return nil
}

// ClusterID is empty until SetClusterID.
func (d *Dir) ClusterID() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.label.ClusterID
}

// SetClusterID ties the directory to a cluster for good.
func (d *Dir) SetClusterID(id string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.label
	if next.ClusterID != "" && next.ClusterID != id {
		return fmt.Errorf("the data directory %q belongs to cluster %q, not %q: join that cluster, or use another directory", d.path, next.ClusterID, id)
	}
	next.ClusterID = id
	return d.writeLabel(next)
}

// UsesZooKeeper reports whether NoteZooKeeper was ever called on this directory.
func (d *Dir) UsesZooKeeper() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.label.ZooKeeper
}

// NoteZooKeeper records that the directory's metadata is in ZooKeeper.
func (d *Dir) NoteZooKeeper() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.label
	if next.ZooKeeper {
		return nil
	}
	next.ZooKeeper = true
	return d.writeLabel(next)
}

// FeatureLevel says which formats may be written here. It may rise at any time,
// and does not block. A new directory is at level 1, so that its broker can
// still be rolled back if the cluster that it joins is at that level.
func (d *Dir) FeatureLevel() feature.Level { return feature.Stated(feature.Level(d.level.Load())) }

// RaiseFeatureLevel ignores a level that is not higher. The label is durable before
// FeatureLevel changes, so no release ever opens a directory with files that it cannot read.
func (d *Dir) RaiseFeatureLevel(level feature.Level) error {
	if level <= d.FeatureLevel() {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.label
	next.FeatureLevel = max(next.FeatureLevel, level)
	return d.writeLabel(next)
}
