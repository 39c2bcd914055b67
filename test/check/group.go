package check

import (
	"errors"
	"fmt"
)

// The kinds of violation that a Group finds.
var (
	ErrTwoOwners      = errors.New("partition had two owners in one generation")
	ErrOffsetWentBack = errors.New("committed offset went back")
	ErrOffsetReturned = errors.New("deleted offset came back")
)

// Group is what the members of one consumer group saw. They must only ever
// commit forwards. The zero value is empty. It is for one goroutine.
type Group struct {
	owners    map[ownership]string
	committed map[int32]int64
	// deleting lets offsets go, and deleted requires that they are gone.
	deleting, deleted bool
	violation         error // the first
}

type ownership struct{ generation, partition int32 }

// Assigned notes that a member was given a partition.
func (g *Group) Assigned(member string, generation, partition int32) {
	if g.owners == nil {
		g.owners = make(map[ownership]string)
	}
	key := ownership{generation, partition}
	if owner, owned := g.owners[key]; owned && owner != member && g.violation == nil {
		g.violation = fmt.Errorf("%w: %s and %s had partition %d in generation %d", ErrTwoOwners, owner, member, partition, generation)
	}
	g.owners[key] = member
}

// Committed notes an acknowledged commit.
func (g *Group) Committed(partition int32, offset int64) {
	if g.committed == nil {
		g.committed = make(map[int32]int64)
	}
	g.committed[partition] = max(g.committed[partition], offset)
}

// Deleting notes a request to remove the offsets, after which nobody may commit.
// Call acknowledged if that is granted.
func (g *Group) Deleting() (acknowledged func()) {
	g.deleting = true
	return func() { g.deleted = true }
}

// Asking notes that a member asks for a partition's offset. Call answered with
// what it is told, which is 0 for no commit.
func (g *Group) Asking(partition int32) (answered func(offset int64)) {
	least, deleted := g.committed[partition], g.deleted
	return func(offset int64) {
		switch {
		case g.violation != nil:
		case deleted && offset != 0:
			g.violation = fmt.Errorf("%w: partition %d is at %d", ErrOffsetReturned, partition, offset)
		case offset < least && !g.deleting:
			g.violation = fmt.Errorf("%w: partition %d is at %d after %d", ErrOffsetWentBack, partition, offset, least)
		}
		g.Committed(partition, offset)
	}
}

// Verify returns the first violation, or nil.
func (g *Group) Verify() error { return g.violation }
