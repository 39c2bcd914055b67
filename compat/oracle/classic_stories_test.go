package oracle

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classic goes through the versions of all that a member sends.
var classic = on(kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.DescribeGroups)

// probe sends what a member may send in any state, rightly and wrongly.
func (m *member) probe(state string) {
	s := m.scene
	s.ask("a heartbeat, "+state, m.heartbeat())
	s.ask("a heartbeat of another generation, "+state, m.inGeneration(m.generation+5).heartbeat())
	s.ask("a stranger's heartbeat, "+state, m.stranger().heartbeat())
	s.ask("a sync of another generation, "+state, m.inGeneration(m.generation+5).sync())
	s.ask("a stranger's sync, "+state, m.stranger().sync())
	s.ask("a stranger's join, "+state, m.stranger().joinRequest())
	s.ask("a stranger leaves, "+state, m.stranger().leave())
}

var classicStories = []story{
	{"one member", classic, func(s *scene) {
		g := s.name("g")
		a := s.member(g)
		a.stranger().probe("with no group")
		a.join("the first member joins")
		s.ask("a group that waits for its assignment", describeGroups(g))
		a.probe("before the assignment")
		a.join("a join again before the assignment")
		s.ask("the leader assigns", a.sync(a))
		s.ask("a stable group", describeGroups(g))
		a.probe("in a stable group")
		s.ask("a second sync", a.sync())
		a.join("the leader joins again")
		s.ask("the leader assigns nothing", a.sync())
		s.ask("the member leaves", a.leave())
		s.ask("an empty group", describeGroups(g))
		a.probe("in an empty group")
		s.member(g).join("a member joins an empty group")
	}},
	{"a second member", classic, func(s *scene) {
		g := s.name("g")
		a, b := s.member(g).alone(), s.member(g, "other")
		second := b.beginJoin()
		s.awaitGroup(g, "PreparingRebalance", 2)
		a.probe("in a rebalance")
		s.ask("a sync in a rebalance", a.sync(a))
		s.ask("a group in a rebalance", describeGroups(g))
		a.join("the leader joins again")
		second.answer("the second member joins")
		follower := s.begin(b.sync(b, a))
		s.ask("the leader assigns to a stranger too", a.sync(a, b, a.stranger()))
		follower.answer("a follower's own assignments do not count")
		b.join("a follower joins again with nothing new")
		s.ask("the group is still stable", a.heartbeat())

		b.protocols = s.member(g, "changed").protocols
		second = b.beginJoin()
		s.awaitGroup(g, "PreparingRebalance", 2)
		s.ask("the leader leaves in a rebalance", a.leave())
		second.answer("the follower leads")
	}},
	{"a rebalance overtakes a sync", classic, func(s *scene) {
		g := s.name("g")
		a, b := s.member(g).alone(), s.member(g)
		second := b.beginJoin()
		s.awaitGroup(g, "PreparingRebalance", 2)
		a.join("the leader joins again")
		second.answer("the second member joins")
		follower := s.begin(b.sync())
		s.ask("the leader leaves before it assigns", a.leave())
		follower.answer("the follower's sync ends")
		s.ask("the follower's heartbeat", b.heartbeat())
	}},
	{"protocols", classic, func(s *scene) {
		g := s.name("g")
		a := s.member(g).offering("sticky", "range", "roundrobin").alone()
		s.ask("no protocol in common", s.member(g).offering("other").joinRequest())
		s.ask("another protocol type", s.member(g).but(func(m *member) { m.protocolType = "connect" }).joinRequest())
		b := s.member(g).offering("other", "range")
		second := b.beginJoin()
		s.awaitGroup(g, "PreparingRebalance", 2)
		a.join("the one protocol in common is chosen")
		second.answer("the second member joins")
		s.ask("a sync with another protocol type", a.but(func(m *member) { m.protocolType = "connect" }).offering("range").sync(a, b))
		s.ask("a sync with another protocol", a.sync(a, b))
		s.ask("a sync that names no protocol", edited(a.sync(a, b), func(r *kmsg.SyncGroupRequest) { r.ProtocolType, r.Protocol = nil, nil }))
		s.ask("a member changes to no protocol in common", b.offering("other").joinRequest())
	}},
	{"other kinds of group", classic, func(s *scene) {
		g := s.name("g")
		a := s.member(g)
		a.protocolType, a.protocols = "connect", []kmsg.JoinGroupRequestProtocol{{Name: "sessioned", Metadata: []byte{}}}
		s.ask("a group of workers", describeGroups(a.alone().group))
		s.ask("the worker leaves", a.leave())
		s.member(g).join("an empty group takes another protocol type")
	}},
	{"bad joins", classic, func(s *scene) {
		groups := 0
		try := func(step string, edit func(*member)) {
			groups++
			s.ask(step, s.member(s.name(fmt.Sprint("g", groups))).but(edit).joinRequest())
		}
		try("no protocols", func(m *member) { m.protocols = nil })
		try("no protocol type", func(m *member) { m.protocolType = "" })
		try("a protocol without a name", func(m *member) { m.offering("") })
		// One protocol twice is left out: Kafka never answers that.
		for _, millis := range []int32{-1, 0, 499, 1_800_000, 1_800_001} {
			try(fmt.Sprint("a session timeout of ", millis), func(m *member) { m.sessionMillis = millis })
		}
		try("a group name with a space at its end", func(m *member) { m.group += " " })
		try("a group name with a line break", func(m *member) { m.group += "\n" })
		try("a group name of 300 bytes", func(m *member) { m.group += strings.Repeat("x", 300) })
		try("a group name in Greek", func(m *member) { m.group += "ομάδα/α" })
		nameless := s.member("").stranger()
		s.ask("a join without a group", s.member("").joinRequest())
		s.ask("a sync without a group", nameless.sync())
		s.ask("a heartbeat without a group", nameless.heartbeat())
		s.ask("a leave without a group", nameless.leave())
	}},
	{"an id that is not used", classic.from(4), func(s *scene) {
		g := s.name("g")
		a := s.member(g)
		a.id = s.ask("a new member asks for an id", a.joinRequest()).(*kmsg.JoinGroupResponse).MemberID
		s.ask("a group whose only member has not joined", describeGroups(g))
		s.ask("a heartbeat before the join", a.heartbeat())
		s.ask("a leave before the join", a.leave())
		s.ask("a join after that leave", a.joinRequest())
	}},
	{"several members leave", on(kmsg.LeaveGroup).from(3), func(s *scene) {
		g := s.name("g")
		a := s.member(g).alone()
		b := a.admit(s.member(g))
		s.ask("nobody leaves", &kmsg.LeaveGroupRequest{Group: g})
		s.ask("a member without an id leaves", s.member(g).leave())
		s.ask("a member and a stranger leave", b.leave(b.stranger()))
		s.ask("one member leaves twice", a.leave(a))
		s.ask("an empty group", describeGroups(g))
	}},
	{"a silent member", classic, func(s *scene) {
		g := s.name("g")
		a := s.member(g)
		a.sessionMillis = 500
		a.joinQuietly()
		s.awaitGroup(g, "Empty", 0)
		s.ask("a heartbeat after the session's end", a.heartbeat())
		s.ask("a join after the session's end", a.joinRequest())
	}},
	{"a member that does not join again", classic.from(1), func(s *scene) {
		g := s.name("g")
		a, b := s.member(g).alone(), s.member(g)
		// A rebalance lasts for the longest timeout of any member, so the first lowers its own.
		a.rebalanceMillis, b.rebalanceMillis = 4000, 4000
		a.join("the leader joins again")
		s.do(a.sync(a))
		b.join("the rebalance ends without the first member")
		s.ask("the first member is out", a.heartbeat())
	}},
}

// joinQuietly joins without comparing, since a short session may end at any step.
func (m *member) joinQuietly() {
	m.scene.until("the member has joined", func() bool {
		response := m.scene.do(m.joinRequest()).(*kmsg.JoinGroupResponse)
		if m.id, m.generation = response.MemberID, response.Generation; response.ErrorCode == kerr.UnknownMemberID.Code {
			m.id = ""
		}
		return response.ErrorCode == 0
	})
}

var static = on(kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.DescribeGroups).from(5)

var staticStories = []story{
	{"a static member restarts", static, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		a := s.member(g, t).static("a").alone()
		b := a.admit(s.member(g, t).static("b"))
		s.ask("a group of static members", describeGroups(g))
		newB := s.member(g, t).static("b")
		newB.join("a follower restarts")
		s.ask("it keeps its assignment", newB.sync())
		s.ask("the leader notices nothing", a.heartbeat())
		s.ask("the former self's heartbeat", b.heartbeat())
		s.ask("the former self's sync", b.sync())
		s.ask("the former self's join", b.joinRequest())
		s.ask("the former self's commit", b.commit(place{t, 0, 1}))
		s.ask("the former self's leave", b.leave())
		s.ask("a heartbeat without the instance id", newB.but(func(m *member) { m.instance = nil }).heartbeat())
		s.ask("a heartbeat with an unknown instance id", newB.but(func(m *member) { m.static("c") }).heartbeat())
		newA := s.member(g, t).static("a")
		newA.join("the leader restarts")
		s.ask("the restarted leader keeps its assignment", newA.sync())
		s.ask("after both restarts", describeGroups(g))
	}},
	{"a static member is removed", static, func(s *scene) {
		g := s.name("g")
		a := s.member(g).static("a").alone()
		a.admit(s.member(g).static("b"))
		s.ask("an unknown instance is removed", s.member(g).static("c").leave())
		s.ask("an instance is removed by its name alone", s.member(g).static("b").leave())
		s.ask("the other must join again", a.heartbeat())
		s.ask("a static member leaves", a.leave())
		s.ask("an empty instance id", s.member(s.name("h")).static("").joinRequest())
	}},
	{"a static member restarts in a rebalance", static, func(s *scene) {
		g := s.name("g")
		a := s.member(g).static("a").alone()
		first := s.member(g).static("b").beginJoin()
		s.awaitGroup(g, "PreparingRebalance", 2)
		second := s.member(g).static("b").beginJoin()
		first.answer("the waiting join is fenced")
		a.join("the leader joins again")
		second.answer("the later self joins")
	}},
	{"a static member restarts with another protocol", static, func(s *scene) {
		g := s.name("g")
		s.member(g).static("a").offering("range", "sticky").alone()
		s.member(g).static("a").offering("sticky").join("the restart changes the group's protocol")
		s.member(s.name("h")).static("a").alone()
		s.member(s.name("h"), "changed").static("a").join("a restart with another subscription")
	}},
}
