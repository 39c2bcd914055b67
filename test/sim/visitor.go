package sim

import (
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/check"
)

// visitor commits to one new group after another without joining it, removes most
// of those offsets again, and keeps looking for one that went missing or came back.
type visitor struct {
	*client
	visits []*visit
}

type visit struct {
	name string
	check.Group
}

func (c *cluster) startVisitor() {
	v := &visitor{client: c.newClient(c.offsets)}
	c.every(v.process, 500*time.Millisecond, func() {
		if v.refresh(); c.producing {
			v.begin()
			v.lookBack(pick(c.world, v.visits...))
		}
	})
}

func (v *visitor) change(serve func(at *instance) (codec.Empty, error), granted func()) {
	v.call(func(at *instance) func() {
		if _, err := serve(at); err != nil {
			return func() {}
		}
		return granted
	})
}

func (v *visitor) begin() {
	visit := &visit{name: fmt.Sprint("visit-", len(v.visits))}
	v.visits = append(v.visits, visit)
	commit := func(offset int64) func(*instance) (codec.Empty, error) {
		return func(at *instance) (codec.Empty, error) {
			return at.groups.Commit(at.life, codec.CommitOffsetsRequest{
				GroupMember: codec.GroupMember{Group: visit.name, Generation: codec.NoGeneration},
				Offsets:     []codec.GroupOffset{{Topic: plainTopic, Offset: offset}},
			})
		}
	}
	deleteGroup := func(at *instance) (codec.Empty, error) {
		return at.groups.Delete(at.life, codec.GroupRequest{Group: visit.name})
	}
	v.change(commit(1), func() {
		if visit.Committed(0, 1); v.chance(0.7) {
			v.change(pick(v.world, deleteGroup, commit(codec.NoOffset)), visit.Deleting())
		}
	})
}

func (v *visitor) lookBack(visit *visit) {
	answered := visit.Asking(0)
	v.call(func(at *instance) func() {
		reply, err := offsetsOf(visit.name)(at)
		return func() {
			if err == nil {
				answered(int64(len(reply.Offsets)))
				v.require(visit.Verify())
			}
		}
	})
}
