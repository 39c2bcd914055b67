package sim

import (
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/test/check"
)

// visitor commits to one new group after another without joining it, removes most
// of those offsets again, and keeps looking for one that went missing or came back.
type visitor struct {
	*client
	visits []*visit
}

type visit struct {
	name  string
	topic codec.TopicID
	check.Group
}

func (c *cluster) startVisitor() {
	v := &visitor{client: c.newClient(c.offsets)}
	c.every(&v.process, 500*time.Millisecond, func() {
		if v.refresh(); c.producing {
			v.begin()
			v.lookBack(pick(&c.world, v.visits...))
		}
	})
}

func (v *visitor) ask(event rules.Event, granted func()) {
	v.toCoordinator(func(k *coordinator, back func(func())) {
		k.request(event, func(reply rules.Reply) {
			if reply.Err == nil {
				back(granted)
			}
		})
	})
}

func (v *visitor) begin() {
	number := len(v.visits)
	visit := &visit{name: fmt.Sprint("visit-", number), topic: codec.TopicID{2, byte(number), byte(number >> 8)}}
	v.visits = append(v.visits, visit)
	v.ask(rules.Commit{
		GroupMember: codec.GroupMember{Group: visit.name, Generation: -1},
		Offsets:     []codec.GroupOffset{{Topic: scratchTopic, TopicID: visit.topic, Offset: 1}},
	}, func() {
		if visit.Committed(0, 1); v.chance(0.7) {
			v.ask(pick[rules.Event](&v.world, rules.Delete{Group: visit.name}, rules.DropTopics{visit.topic}), visit.Deleting())
		}
	})
}

func (v *visitor) lookBack(visit *visit) {
	answered := visit.Asking(0)
	v.toCoordinator(func(k *coordinator, back func(func())) {
		k.fetchOffsets(visit.name, func(offsets []codec.GroupOffset) {
			back(func() {
				answered(int64(len(offsets)))
				v.must(visit.Verify())
			})
		})
	})
}
