package zkmeta

import (
	"bytes"
	"fmt"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// unknownRevision is behind every list of changes, so it makes a topicCache read everything.
const unknownRevision = -1

// topicCache is a broker's copy of the topics and partition states.
type topicCache struct {
	catalog  *tree.Catalog
	revision int64
	level    feature.Level
	// changes is what changesData decodes to.
	changes     tree.Changes
	changesData []byte
}

func newTopicCache() *topicCache {
	return &topicCache{catalog: tree.NewCatalog(), revision: unknownRevision}
}

// refresh reads the nodes that have changed. Reads are not atomic, so it goes
// on until the revision stood still during a pass: the copy is then what the
// store held at that revision, and only then is it decoded.
func (c *topicCache) refresh(s Session) (changed bool, err error) {
	for {
		changes, err := c.readChanges(s)
		if err != nil {
			return false, err
		}
		c.level = feature.Stated(changes.FeatureLevel)
		if changes.Revision == c.revision {
			return c.catalog.Decode()
		}
		paths, listed := changes.Since(c.revision)
		if !listed {
			if paths, err = c.allPaths(s); err != nil {
				return false, err
			}
		}
		entries, err := getAll(s, paths)
		if err != nil {
			return false, err
		}
		for i, path := range paths {
			c.catalog.Put(path, entries[i].Data)
		}
		c.revision = changes.Revision
	}
}

// readChanges decodes the list only if it differs from the last: it is long, and each refresh ends on a repeat.
func (c *topicCache) readChanges(s Session) (tree.Changes, error) {
	node, err := s.Get(tree.ChangesPath)
	if err != nil {
		return tree.Changes{}, fmt.Errorf("read %s: %w", tree.ChangesPath, err)
	}
	if c.changesData == nil || !bytes.Equal(node.Data, c.changesData) {
		changes, err := tree.Decode[tree.Changes](tree.ChangesPath, node.Data)
		if err != nil {
			return tree.Changes{}, err
		}
		c.changes, c.changesData = changes, node.Data
	}
	return c.changes, nil
}

// allPaths includes those that only the copy has, so that they are found to be gone.
func (c *topicCache) allPaths(s Session) ([]string, error) {
	paths, err := list(s, tree.TopicsDir, tree.StatesDir)
	gone := c.catalog.Nodes()
	for _, path := range paths {
		delete(gone, path)
	}
	for path := range gone {
		paths = append(paths, path)
	}
	return paths, err
}
