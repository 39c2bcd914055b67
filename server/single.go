package server

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/metafile"
	"github.com/echolog/echolog/zkmeta/tree"
)

func (c Config) metadataFile() string { return filepath.Join(c.DataDir, "metadata.db") }

// openMetadataFile opens the single broker's store. It creates nothing in a directory that may
// be a cluster member's: a rebuild there would make a second cluster with the same id.
func (c Config) openMetadataFile(dir *storage.Dir) (zkmeta.Store, error) {
	missing := dir.ClusterID() != "" && !metafile.Exists(c.metadataFile())
	member := dir.UsesZooKeeper()
	if !member && (missing || c.RebuildMetadata) {
		var err error
		if member, err = namesOtherBrokers(dir); err != nil {
			return nil, err
		}
	}
	switch {
	case dir.IsFounding():
		return nil, fmt.Errorf("the data directory %q has begun to found a cluster, and --zookeeper is missing: give it, and the broker finishes that", c.DataDir)
	case member:
		return nil, fmt.Errorf("the data directory %q belongs to a member of cluster %q, and --zookeeper is missing: give it that cluster's ZooKeeper", c.DataDir, dir.ClusterID())
	case missing && !c.RebuildMetadata:
		return nil, fmt.Errorf("the data directory %q belongs to cluster %q, but %q is missing or empty: if this broker is one of several, give --zookeeper; "+
			"if it always ran alone, restore that file from a backup or start with --rebuild-metadata", c.DataDir, dir.ClusterID(), c.metadataFile())
	}
	c.warnOfPeerSettings()
	return zkmeta.OpenEmbedded(c.metadataFile())
}

func (c Config) warnOfPeerSettings() {
	if c.PeerListen != defaultPeerListen || c.PeerAdvertise != "" {
		c.Logger.Warn("running as a single broker, which ignores peer-listen and peer-advertise; give --zookeeper to join a cluster")
	}
}

// namesOtherBrokers tells a member's directory from the first release, which leaves no note of ZooKeeper.
func namesOtherBrokers(dir *storage.Dir) (bool, error) {
	identities, err := dir.Identities()
	return slices.ContainsFunc(identities, func(id storage.Identity) bool { return len(id.Replicas) > 1 }), err
}

// explainUnreadable names the file behind a node that makes no sense. The checksums
// miss damage to a file that the first release was the last to write.
func (c Config) explainUnreadable(err error) error {
	if c.ZooKeeper != "" || !errors.Is(err, tree.ErrUnreadable) || errors.Is(err, feature.ErrNewer) {
		return err
	}
	return fmt.Errorf("the metadata file %q is damaged: %w; %s", c.metadataFile(), err, metafile.Remedy)
}
