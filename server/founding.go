package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/metafile"
)

// foundCluster moves a single broker's metadata into ZooKeeper, if that was asked for or has been begun.
func (c Config) foundCluster(ctx context.Context, dir *storage.Dir, store zkmeta.Store) error {
	hasFile := metafile.Exists(c.metadataFile())
	switch {
	case dir.IsFounding() && !hasFile:
		return dir.EndFounding()
	case dir.IsFounding():
	case !c.FoundCluster || dir.UsesZooKeeper():
		return nil
	case !hasFile || dir.ClusterID() == "":
		return fmt.Errorf("--found-cluster needs the data directory of a single broker, and %q has no metadata.db: correct --data-dir; any other broker joins without that flag", c.DataDir)
	}
	switch member, err := namesOtherBrokers(dir); {
	case err != nil:
		return err
	case member:
		return fmt.Errorf("the data directory %q belongs to a member of cluster %q: start without --found-cluster", c.DataDir, dir.ClusterID())
	}
	ctx, cancel := context.WithTimeout(ctx, c.joinTimeout())
	defer cancel()
	founder := zkmeta.Founder{Store: store, File: c.metadataFile(), Bound: dir.IsFounding(), Bind: dir.BeginFounding}
	if err := founder.Found(ctx); err != nil {
		return fmt.Errorf("the cluster is not founded yet, and nothing is lost: %w", err)
	}
	if err := os.Remove(c.metadataFile()); err != nil {
		return err
	}
	c.Logger.Info("founded a cluster with this broker's topics; other brokers can join it now", "cluster", dir.ClusterID(), "store", store.String())
	return dir.EndFounding()
}

// explainNoCluster keeps the owner of a single broker from a rebuild, which would lose what only its file knows.
func (c Config) explainNoCluster(dir *storage.Dir, err error) error {
	if c.ZooKeeper == "" || !errors.Is(err, zkmeta.ErrNoCluster) || dir.UsesZooKeeper() || !metafile.Exists(c.metadataFile()) {
		return err
	}
	return fmt.Errorf("the data directory %q is a single broker's: add --found-cluster to make it the first broker of a new cluster, or leave out --zookeeper", c.DataDir)
}
