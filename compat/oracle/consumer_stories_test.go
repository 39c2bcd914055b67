package oracle

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var consumers = on(kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe)

var consumerStories = []story{
	{"one member", consumers, func(s *scene) {
		g, t, u := s.name("g"), s.topic("t", 2), s.topic("u", 1)
		a := s.consumer(g, "a")
		a.send("the first member joins", edited(a.first(t), func(r *beat) { r.RackID = new("r1") }))
		a.send("it owns its partitions", a.owning())
		a.send("a heartbeat with nothing new", a.plain())
		a.send("a full heartbeat", edited(a.first(t), func(r *beat) { r.MemberEpoch, r.Topics = a.epoch, a.assigned }))
		s.ask("a stable group", describeConsumers(g))
		a.send("another subscription", edited(a.plain(), func(r *beat) { r.SubscribedTopicNames = []string{u, u, s.name("absent")} }))
		s.ask("a member that must give up partitions", describeConsumers(g))
		a.send("it has given them up", a.owning())
		a.send("no subscription", edited(a.owning(), func(r *beat) { r.SubscribedTopicNames = []string{} }))
		a.send("it has given up all", a.owning())
		a.send("the member leaves", a.at(leaving))
		s.ask("an empty group", describeConsumers(g))
		s.ask("the member leaves again", a.at(leaving))
		a.send("it joins again", a.first(t))
	}},
	{"a partition moves", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 3)
		a, b := s.consumer(g, "a"), s.consumer(g, "b")
		a.send("the first member joins", a.first(t))
		all := a.owning()
		b.send("the second member joins", b.first(t))
		s.ask("before the first member knows", describeConsumers(g))
		a.send("the first is told to give one up", a.plain())
		a.send("it still has it", all)
		b.send("the second still waits", b.owning())
		former := a.epoch
		a.send("the first has given it up", a.owning())
		s.ask("the same heartbeat again", edited(a.owning(), func(r *beat) { r.MemberEpoch = former }))
		s.ask("the former epoch with the former partitions", all)
		s.ask("the former epoch without partitions", a.at(former))
		s.ask("a later epoch", a.at(a.epoch+1))
		b.send("the second gets it", b.plain())
		s.ask("a stable group of two", describeConsumers(g))
		a.send("the first joins again without leaving", a.first(t))
		a.send("the first leaves", a.at(leaving))
		b.send("the second gets all", b.owning())
	}},
	{"the default assignor", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 4)
		a, b := s.consumer(g, "a"), s.consumer(g, "b")
		noChoice := func(r *beat) { r.ServerAssignor = nil }
		a.send("the first member joins", edited(a.first(t), noChoice))
		s.ask("a group with the default assignor", describeConsumers(g))
		b.send("the second member joins", edited(b.first(t), noChoice))
		a.await(2)
		b.await(2)
		s.note("the epochs after an even split", fmt.Sprint(a.epoch, b.epoch))
	}},
	{"topics change", consumers, func(s *scene) {
		g, t := s.name("g"), s.name("t")
		a := s.consumer(g, "a")
		a.send("a subscription to an unknown topic", a.first(t))
		s.topic("t", 1)
		a.await(1)
		s.ask("the topic was created", describeConsumers(g))
		s.do(grow(t, 2))
		a.await(2)
		s.ask("the topic has grown", describeConsumers(g))
		s.dropTopic(t)
		a.await(0)
		s.ask("the topic was deleted", describeConsumers(g))
	}},
	{"patterns", consumers.from(1), func(s *scene) {
		g := s.name("g")
		s.topic("in-1", 1)
		s.topic("in-2", 2)
		s.topic("in-2-not", 1)
		a := s.consumer(g, "a")
		pattern := func(pattern string) *beat {
			return edited(a.first(), func(r *beat) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, &pattern })
		}
		s.ask("a bad pattern", pattern("("))
		a.take(s.do(pattern(s.name(`in-\d`))).(*kmsg.ConsumerGroupHeartbeatResponse))
		a.await(3)
		s.ask("a subscription by pattern", describeConsumers(g))
	}},
	{"bad heartbeats", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		a := s.consumer(g, "a")
		s.ask("a heartbeat to an unknown group", a.at(1))
		s.ask("a leave from an unknown group", a.at(leaving))
		try := func(step string, edit func(*beat)) { s.ask(step, edited(a.first(t), edit)) }
		try("no group", func(r *beat) { r.Group = "" })
		try("a blank group", func(r *beat) { r.Group = " " })
		try("no rebalance timeout", func(r *beat) { r.RebalanceTimeoutMillis = -1 })
		try("no subscription", func(r *beat) { r.SubscribedTopicNames = nil })
		try("a null list of partitions", func(r *beat) { r.Topics = nil })
		try("partitions before the join", func(r *beat) {
			r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: s.id(t), Partitions: []int32{0}}}
		})
		try("an unknown assignor", func(r *beat) { r.ServerAssignor = new("fair") })
		try("an empty instance id", func(r *beat) { r.InstanceID = new("") })
		try("an empty rack", func(r *beat) { r.RackID = new("") })
		try("an epoch of -3", func(r *beat) { r.MemberEpoch = -3 })
		s.ask("those made no group", describeConsumers(g))
		try("a join without a member id", func(r *beat) { r.MemberID = "" })
		s.do(s.consumer(g, "b").first(t))
		s.ask("a stranger's heartbeat", a.at(1))
		s.ask("a stranger leaves", a.at(leaving))
		s.ask("a heartbeat without a member id", edited(a.at(1), func(r *beat) { r.MemberID = "" }))
		s.ask("a static leave without an instance id", a.at(leavingStatic))
	}},
	{"a static member", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		a, b := s.consumer(g, "a"), s.consumer(g, "b")
		as := func(instance string, request *beat) *beat {
			return edited(request, func(r *beat) { r.InstanceID = &instance })
		}
		a.send("a static member joins", as("i", a.first(t)))
		s.ask("its instance id is taken", as("i", b.first(t)))
		s.ask("a heartbeat with another's instance id", as("i", b.at(a.epoch)))
		s.ask("a heartbeat with an unknown instance id", as("j", a.plain()))
		s.ask("it leaves for a while", as("i", a.at(leavingStatic)))
		s.ask("a member that is away", describeConsumers(g))
		b.send("its successor takes over", as("i", b.first(t)))
		s.ask("the former self's heartbeat", as("i", a.plain()))
		s.ask("it leaves for good", as("i", b.at(leaving)))
		s.ask("an empty group", describeConsumers(g))
	}},
	{"a static member repeats its join", consumers, func(s *scene) {
		join := edited(s.consumer(s.name("g"), "a").first(s.topic("t", 1)), func(r *beat) { r.InstanceID = new("i") })
		s.ask("a static member joins", join)
		s.ask("the same static join again", join)
	}},
	{"a member that keeps a partition too long", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 2)
		a, b := s.consumer(g, "a"), s.consumer(g, "b")
		a.send("the first member joins", edited(a.first(t), func(r *beat) { r.RebalanceTimeoutMillis = 500 }))
		b.send("the second member joins", b.first(t))
		a.send("the first is told to give one up", a.plain())
		b.await(2)
		s.ask("the first member is out", a.plain())
	}},
	{"members of a consumer group commit", commits.from(7), func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		a, p := s.consumer(g, "a"), place{t, 0, 1}
		a.send("the first member joins", a.first(t))
		fetchAs := func(id string, epoch int32) *kmsg.OffsetFetchRequest {
			return edited(s.fetchOffsets(g, of(t, 0)), func(r *kmsg.OffsetFetchRequest) { r.Groups[0].MemberID, r.Groups[0].MemberEpoch = &id, epoch })
		}
		for _, step := range []int32{0, -1, 1} {
			s.ask(fmt.Sprintf("a commit at the member's epoch %+d", step), a.commitAt(a.epoch+step, p))
			s.ask(fmt.Sprintf("a fetch at the member's epoch %+d", step), fetchAs(a.id, a.epoch+step))
		}
		former := a.epoch
		s.do(s.consumer(g, "b").first(t))
		a.send("a new epoch with the same partition", a.owning())
		s.ask("a commit at the epoch in which the partition was assigned", a.commitAt(former, p))
		s.ask("a stranger's commit", s.consumer(g, "c").commitAt(a.epoch, p))
		s.ask("a stranger's fetch", fetchAs(chosenID+"c", a.epoch))
		s.ask("an outsider's commit", s.commit(g, p))
		s.ask("an outsider's fetch", s.fetchOffsets(g, of(t, 0)))
	}},
	{"consumer groups in other APIs", on(kmsg.ConsumerGroupDescribe, kmsg.DescribeGroups, kmsg.ListGroups), func(s *scene) {
		g, old, t, u := s.name("g"), s.name("classic"), s.topic("t", 1), s.topic("u", 1)
		a := s.consumer(g, "a")
		s.do(s.commit(g, place{t, 0, 1}, place{u, 0, 1}))
		a.send("a member joins a group of offsets", a.first(t))
		s.member(old).alone()
		s.ask("a classic and an unknown group", describeConsumers(old, s.name("absent")))
		s.ask("an empty name", describeConsumers(""))
		s.ask("one group twice", describeConsumers(g, g))
		s.ask("authorized operations", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{g}, IncludeAuthorizedOperations: true})
		s.ask("a consumer group as a classic one", describeGroups(g))
		s.askAll("both kinds", &kmsg.ListGroupsRequest{})
		s.askAll("consumer groups", &kmsg.ListGroupsRequest{TypesFilter: []string{"consumer"}})
		s.ask("a topic that a member reads", deleteOffsets(g, t, 0))
		s.ask("a topic that no member reads", deleteOffsets(g, u, 0))
		s.ask("a consumer group with a member", deleteGroups(g))
		s.do(a.at(leaving))
		s.ask("an empty consumer group", deleteGroups(g))
		s.ask("a deleted consumer group", describeConsumers(g))
	}},
	{"a group changes its protocol while empty", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		old, a := s.member(g, t).alone(), s.consumer(g, "a")
		s.do(old.commit(place{t, 0, 5}))
		s.do(old.leave())
		a.send("a consumer joins an empty classic group", a.first(t))
		s.ask("a classic heartbeat in a consumer group", old.heartbeat())
		s.ask("a classic sync in a consumer group", old.sync())
		s.ask("a classic leave in a consumer group", old.leave())
		s.do(a.at(leaving))
		s.member(g, t).join("a classic member joins an empty consumer group")
		s.ask("the offsets stay", s.fetchOffsets(g, of(t, 0)))
	}},
	{"a group moves to the consumer protocol and back", on(kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat).from(5), func(s *scene) {
		g, t := s.name("g"), s.topic("t", 2)
		// The range assignor goes by instance ids, where members have them.
		old, b := s.member(g, t).static("a"), s.consumer(g, "b")
		old.join("a classic member joins")
		s.ask("it takes both partitions", edited(old.sync(old), func(r *kmsg.SyncGroupRequest) {
			assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: t, Partitions: []int32{0, 1}}}}
			r.GroupAssignment[0].MemberAssignment = assignment.AppendTo(nil)
		}))
		b.send("a consumer joins it", edited(b.first(t), func(r *beat) { r.InstanceID = new("b") }))
		s.ask("a group of both protocols", describeConsumers(g))
		s.ask("the classic member must join again", old.heartbeat())
		s.ask("the classic member commits", old.commit(place{t, 0, 1}))
		old.join("the classic member joins again")
		s.ask("the coordinator has assigned to it", old.sync())
		s.ask("the classic member is stable", old.heartbeat())
		b.send("the consumer gets the other partition", b.owning())
		s.ask("a classic member with no protocol in common", s.member(g, t).static("c").offering("other").joinRequest())
		b.send("the consumer leaves", b.at(leaving))
		s.ask("the group is classic again", describeConsumers(g))
		s.ask("the classic member must rebalance", old.heartbeat())
		old.join("the classic member leads again")
	}},
	{"classic groups that may not move", consumers, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		s.member(g, t).alone()
		s.ask("a consumer joins classic members with user data", s.consumer(g, "a").first(t))
		s.member(s.name("workers")).but(func(m *member) { m.protocolType = "connect" }).alone()
		s.ask("a consumer joins workers", s.consumer(s.name("workers"), "a").first(t))
	}},
}
