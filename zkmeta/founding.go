package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/metafile"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Half of what ZooKeeper takes in one request.
const (
	foundingWriteBytes = 512 << 10
	foundingWriteOps   = 1000
)

// ErrNoCluster says that a store is empty, though the data directory has been in use.
var ErrNoCluster = errors.New("holds no cluster")

// Founder copies a single broker's tree into an empty store:
//
//  1. It reserves the store. From then on no other broker can make a cluster there.
//  2. It copies every node but tree.ClusterPath, over whatever an earlier attempt left.
//  3. It calls Bind, after which the file must never change.
//  4. It creates tree.ClusterPath, which lets brokers join.
//
// So at no moment can both the file and the store be served, and any step can be repeated.
type Founder struct {
	Store Store
	// File is the single broker's.
	File string
	// Bound says that Bind has succeeded in an earlier attempt.
	Bound bool
	Bind  func() error
}

// Found returns once the store holds the cluster. It waits for a store that is down, until ctx ends.
func (f *Founder) Found(ctx context.Context) error {
	nodes, err := readForFounding(f.File)
	if err != nil {
		return err
	}
	cluster, err := tree.Decode[tree.Cluster](tree.ClusterPath, nodes[tree.ClusterPath])
	if err != nil {
		return err
	}
	for retry := (backoff{}); ; {
		s, err := f.Store.Open(ctx)
		if err == nil {
			err = f.attempt(s, cluster.ID, nodes)
			s.Close()
		}
		if !errors.Is(err, ErrUnavailable) && !errors.Is(err, tree.ErrConflict) || !retry.wait(ctx.Done()) {
			return err
		}
	}
}

// readForFounding leaves every partition without a leader. Broker epochs count a store's
// transactions, so the broker's next one might equal its last, and it would lead without an election.
func readForFounding(name string) (tree.Nodes, error) {
	file, err := metafile.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stored, err := file.Nodes()
	if err != nil {
		return nil, err
	}
	nodes := make(tree.Nodes, len(stored))
	for node, value := range stored {
		nodes[node] = value[min(versionBytes, len(value)):]
		if !tree.In(tree.StatesDir, node) {
			continue
		}
		states, err := tree.DecodeStates(node, nodes[node])
		if err != nil {
			return nil, err
		}
		for i := range states {
			state := &states[i]
			state.Leader, state.ISR, state.ISRVersion = codec.NoMember, nil, state.ISRVersion+1
			state.Offline = "electing a leader, since the cluster was just founded"
		}
		nodes[node] = tree.EncodeStates(states)
	}
	return nodes, nil
}

func (f *Founder) attempt(s Session, clusterID string, nodes tree.Nodes) error {
	if err := s.Sync(); err != nil {
		return err
	}
	switch found, _, err := read[tree.Cluster](s, tree.ClusterPath); {
	case errors.Is(err, ErrNoNode):
	case err != nil:
		return err
	case found.ID != clusterID:
		return fmt.Errorf("%s holds another cluster, %q, and two cannot be merged: give --zookeeper a /PATH of its own", f.Store, found.ID)
	case !f.Bound:
		return fmt.Errorf("%s holds cluster %q already, and this directory is a copy from before that was founded: start without --found-cluster to join it, or give another /PATH", f.Store, clusterID)
	default:
		return nil
	}
	fence, err := f.reserve(s, clusterID, nodes)
	if err != nil {
		return err
	}
	ops, err := planCopy(s, nodes)
	if err == nil {
		err = commitInParts(s, fence, ops)
	}
	if err == nil && !f.Bound {
		err = f.Bind()
		f.Bound = err == nil
	}
	if err != nil {
		return err
	}
	return s.Commit([]tree.Op{fence, {Kind: tree.Delete, Path: tree.FoundingPath}, {Kind: tree.Create, Path: tree.ClusterPath, Data: nodes[tree.ClusterPath]}})
}

// reserve returns the check that each later write begins with. It stops any that an earlier attempt still has under way.
func (f *Founder) reserve(s Session, clusterID string, nodes tree.Nodes) (fence tree.Op, err error) {
	fence = tree.Op{Kind: tree.CheckVersion, Path: tree.FoundingPath}
	holder, node, err := read[tree.Founding](s, tree.FoundingPath)
	switch {
	case errors.Is(err, ErrNoNode):
	case err != nil:
		return fence, err
	case holder.ClusterID != clusterID:
		return fence, fmt.Errorf("another broker has begun to found cluster %q in %s: give --zookeeper a /PATH of its own", holder.ClusterID, f.Store)
	default:
		fence.Version = node.Version + 1
		return fence, s.Commit([]tree.Op{{Kind: tree.SetIfVersion, Path: tree.FoundingPath, Data: node.Data, Version: node.Version}})
	}
	// planCopy deletes what the file lacks, so no node may be somebody else's.
	for top := range nodes {
		if path.Dir(top) != "/" {
			continue
		}
		if _, err := s.Get(top); err == nil {
			return fence, fmt.Errorf("%s is not empty, since it has %s: give --zookeeper a /PATH of its own", f.Store, top)
		} else if !errors.Is(err, ErrNoNode) {
			return fence, err
		}
	}
	// tree.Bootstrap creates the controller's fence too, and so fails from now on.
	return fence, s.Commit([]tree.Op{
		{Kind: tree.Create, Path: tree.FoundingPath, Data: tree.Encode(tree.Founding{ClusterID: clusterID})},
		{Kind: tree.Create, Path: tree.FencePath},
	})
}

// planCopy returns what makes the store equal to nodes, but for tree.ClusterPath. The broker
// may have run alone since an earlier attempt, so that one's nodes may be stale.
func planCopy(s Session, nodes tree.Nodes) (ops []tree.Op, err error) {
	exists := map[string]bool{}
	for _, node := range slices.Sorted(maps.Keys(nodes)) { // A parent sorts before its children.
		if node == tree.ClusterPath {
			continue
		}
		if path.Dir(node) == "/" {
			children, err := list(s, node)
			if exists[node] = err == nil; err != nil && !errors.Is(err, ErrNoNode) {
				return nil, err
			}
			for _, child := range children {
				if _, exists[child] = nodes[child]; !exists[child] {
					ops = append(ops, tree.Op{Kind: tree.Delete, Path: child})
				}
			}
		}
		op := tree.Op{Kind: tree.Create, Path: node, Data: nodes[node]}
		if exists[node] {
			op.Kind = tree.Set
		}
		ops = append(ops, op)
	}
	return ops, nil
}

func commitInParts(s Session, fence tree.Op, ops []tree.Op) error {
	for len(ops) > 0 {
		part, sizeBytes := []tree.Op{fence}, 0
		for len(ops) > 0 && len(part) < foundingWriteOps {
			if sizeBytes += len(ops[0].Path) + len(ops[0].Data); sizeBytes > foundingWriteBytes && len(part) > 1 {
				break
			}
			part, ops = append(part, ops[0]), ops[1:]
		}
		if err := s.Commit(part); err != nil {
			return err
		}
	}
	return nil
}

// awaitFounding keeps a broker waiting while another copies its tree into the store.
func (m *membership) awaitFounding() error {
	founding, _, err := read[tree.Founding](m.session, tree.FoundingPath)
	switch {
	case errors.Is(err, ErrNoNode):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: cluster %q is being founded in %s; if its first broker was interrupted, start that one again with --found-cluster",
		ErrUnavailable, founding.ClusterID, m.node.config.Store)
}
