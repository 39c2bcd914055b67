package zkmeta

import (
	"slices"
	"sync/atomic"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/zkmeta/tree"
)

// PolicyCopy is what a broker keeps of the policy, for a store that is lost or restored from a backup.
//
// A disk cannot tell whether it missed a change, but it knows which brokers may have seen one. So a
// policy that comes from a disk counts only once each of those has compared its own copy with it.
type PolicyCopy struct {
	Policy *policy.Policy
	// Brokers were live or had replicas when the copy was last up to date.
	Brokers []int32
}

// policyFollower is a session's hold on the policy.
type policyFollower struct {
	// changed is nil, or closed, when the head must be read.
	changed <-chan struct{}
	// stored is nil until the first read. Other goroutines read it too.
	stored atomic.Pointer[storedPolicy]
	// shown is for the view.
	shown *policy.Policy
}

// followPolicy costs a view no round trip unless the policy has changed, or somebody waits in Sync.
func (m *membership) followPolicy() error {
	f := &m.policy
	if f.changed != nil && !isClosed(f.changed) && len(m.node.unsynced) == 0 {
		return nil
	}
	f.changed = nil
	for {
		changed, err := m.session.Watch(Watched{Path: tree.PolicyPath})
		if err != nil {
			return err
		}
		stored, err := readPolicy(m.session, f.stored.Load())
		if err != nil {
			return err
		}
		if wrote, err := m.handInPolicy(stored); err != nil {
			return err
		} else if wrote {
			continue
		}
		f.changed = changed
		f.stored.Store(stored)
		if awaited := stored.head.Awaited; len(awaited) == 0 {
			f.shown = stored.policy
		} else if !slices.Equal(awaited, f.shown.Awaited()) {
			f.shown = policy.Awaiting(awaited)
			if len(stored.head.Heard) > len(awaited) {
				f.shown = policy.AwaitingFew(awaited, stored.policy)
			}
			m.node.config.Logger.Warn("users, ACLs and quotas are being rebuilt; start the brokers that are awaited, on an empty directory if the disk is lost", "awaited", awaited)
		}
		return nil
	}
}

// handInPolicy writes this broker's copy if that is the later, and says that it has looked if it is awaited.
func (m *membership) handInPolicy(stored *storedPolicy) (wrote bool, err error) {
	self, head := m.node.config.Broker.ID, stored.head
	var own PolicyCopy
	if m.node.config.PolicyCopy != nil {
		own = m.node.config.PolicyCopy()
	}
	later := own.Policy.Revision() > head.Revision
	if !later && !slices.Contains(head.Awaited, self) {
		return false, nil
	}
	next, awaited, heard := stored.policy, head.Awaited, union(head.Heard, []int32{self})
	if later {
		next = own.Policy
		m.node.config.Logger.Warn("restoring users, ACLs and quotas from this broker's copy", "revision", next.Revision(), "stored_revision", head.Revision)
	}
	if own.Policy.Revision() >= head.Revision {
		awaited = union(awaited, own.Brokers)
	}
	awaited = slices.DeleteFunc(slices.Clone(awaited), func(id int32) bool { return slices.Contains(heard, id) })
	if len(awaited) == 0 {
		heard = nil
	}
	return true, stored.replace(m.session, next, awaited, heard)
}

// awaitPolicyOps go with the write that begins a rebuild, so that no broker finds the tree
// without them. This disk may have no copy, but others may, and its logs name some of those.
func (m *membership) awaitPolicyOps() []tree.Op {
	config := &m.node.config
	if config.Rebuild == nil || config.DirLevel < feature.Level2 {
		return nil
	}
	awaited := []int32{config.Broker.ID}
	for _, partition := range config.Rebuild {
		awaited = union(awaited, partition.Replicas)
	}
	return createPolicyOps(tree.PolicyHead{Awaited: awaited})
}

func union(a, b []int32) []int32 {
	ids := slices.Concat(a, b)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Members returns, in order, the brokers that are live or have a replica.
func (v *View) Members() []int32 {
	var ids []int32
	add := func(id int32) {
		if at, found := slices.BinarySearch(ids, id); !found {
			ids = slices.Insert(ids, at, id)
		}
	}
	for id := range v.Brokers {
		add(id)
	}
	for _, topic := range v.Topics {
		for _, state := range topic.Partitions {
			for _, id := range state.Replicas {
				add(id)
			}
		}
	}
	return ids
}
