package tree

import (
	"errors"
	"fmt"
)

// OpKind says what an Op does.
type OpKind int8

// The kinds of Op. An ephemeral node goes when the session that made it ends.
const (
	Create OpKind = iota
	CreateEphemeral
	// Set replaces the data of a node, and raises its version.
	Set
	// SetIfVersion is a Set that fails unless the node has the Op's Version.
	SetIfVersion
	// CheckVersion changes nothing, and fails unless the node has the Op's Version.
	CheckVersion
	Delete
)

// Op is one step of an atomic write.
type Op struct {
	Kind    OpKind
	Path    string
	Data    []byte
	Version int32
}

// ErrConflict says that a write did nothing, because a node was present,
// absent or at a version against what an Op expected.
var ErrConflict = errors.New("the write conflicts with what is stored")

// Nodes is a copy of part of the tree: data by path.
type Nodes map[string][]byte

// Apply does to the copy what a store does with ops: all of them, or none.
// The copy has no versions, so those are for the caller to check.
func (n Nodes) Apply(ops []Op) error {
	present := make(map[string]bool, len(ops))
	for _, op := range ops {
		exists, touched := present[op.Path]
		if !touched {
			_, exists = n[op.Path]
		}
		if creates := op.Kind == Create || op.Kind == CreateEphemeral; creates == exists {
			return fmt.Errorf("%s: %w", op.Path, ErrConflict)
		}
		present[op.Path] = op.Kind != Delete
	}
	for _, op := range ops {
		if op.Kind == Delete {
			delete(n, op.Path)
		} else if op.Kind != CheckVersion {
			n[op.Path] = op.Data
		}
	}
	return nil
}

// Bootstrap returns the write that makes an empty cluster.
func Bootstrap(cluster Cluster) []Op {
	return []Op{
		{Kind: Create, Path: ClusterPath, Data: Encode(cluster)},
		{Kind: Create, Path: FencePath},
		{Kind: Create, Path: ChangesPath, Data: Encode(Changes{FeatureLevel: cluster.FeatureLevel})},
		{Kind: Create, Path: ProducerIDsPath, Data: Encode(ProducerIDs{})},
		{Kind: Create, Path: BrokersDir},
		{Kind: Create, Path: TopicsDir},
		{Kind: Create, Path: StatesDir},
		{Kind: Create, Path: CheckpointsDir},
		{Kind: Create, Path: InventoriesDir},
	}
}
