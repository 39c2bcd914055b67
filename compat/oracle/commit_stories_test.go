package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var commits = on(kmsg.OffsetCommit, kmsg.OffsetFetch)

func withMetadata(metadata string, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitRequest {
	request.Topics[0].Partitions[0].Metadata = &metadata
	return request
}

var coordinatorStories = []story{
	{"coordinators", on(kmsg.FindCoordinator), func(s *scene) {
		g := s.name("g")
		s.ask("a group", findCoordinator(0, g))
		s.ask("an empty name", findCoordinator(0, ""))
		s.ask("a name of 300 bytes", findCoordinator(0, s.name(strings.Repeat("x", 300))))
		s.ask("several groups, and one twice", findCoordinator(0, g, s.name("h"), g))
		if s.version >= 4 {
			s.ask("no groups", findCoordinator(0))
		}
	}},
	{"other coordinators", on(kmsg.FindCoordinator).from(1), func(s *scene) {
		s.ask("a transaction's coordinator", findCoordinator(1, s.name("x")))
		s.ask("a share group's coordinator", findCoordinator(2, s.name("x")))
		s.ask("an unknown kind of coordinator", findCoordinator(9, s.name("x")))
	}},
	{"descriptions", on(kmsg.DescribeGroups), func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		s.ask("an unknown group", describeGroups(g))
		s.ask("a blank name", describeGroups(" "))
		s.do(s.commit(g, place{t, 0, 1}))
		s.ask("a group of offsets alone", describeGroups(g))
		s.ask("one group twice", describeGroups(g, g))
		s.ask("authorized operations", &kmsg.DescribeGroupsRequest{Groups: []string{g, s.name("absent")}, IncludeAuthorizedOperations: true})
	}},
	{"lists", on(kmsg.ListGroups), func(s *scene) {
		s.member(s.name("stable")).alone()
		s.member(s.name("completing")).join("the first member joins")
		s.do(s.member(s.name("left")).alone().leave())
		s.do(s.commit(s.name("offsets"), place{s.topic("t", 1), 0, 1}))
		s.askAll("all groups", &kmsg.ListGroupsRequest{})
		for _, states := range [][]string{{"Stable"}, {"empty", "COMPLETINGREBALANCE"}, {" Stable "}, {"Dead"}, {"Asleep"}, {""}} {
			s.askAll(fmt.Sprintf("the states %q", states), &kmsg.ListGroupsRequest{StatesFilter: states})
		}
		for _, types := range [][]string{{"classic"}, {"Classic", "share"}, {"consumer"}, {"odd"}} {
			s.askAll(fmt.Sprintf("the types %q", types), &kmsg.ListGroupsRequest{TypesFilter: types})
		}
	}},
	{"deletion", on(kmsg.DeleteGroups), func(s *scene) {
		g, h, t := s.name("g"), s.name("h"), s.topic("t", 1)
		a := s.member(g).alone()
		s.do(a.commit(place{t, 0, 1}))
		s.do(s.commit(h, place{t, 0, 1}))
		s.ask("a group with a member, and an unknown one", deleteGroups(g, s.name("absent")))
		s.do(a.leave())
		s.ask("an empty group", deleteGroups(g))
		s.ask("a deleted group", deleteGroups(g))
		s.ask("its offsets are gone", s.fetchOffsets(g, of(t, 0)))
		s.ask("its description", describeGroups(g))
		s.ask("one group twice", deleteGroups(h, h))
		s.member(g).join("a deleted group starts afresh")
	}},
}

var commitStories = []story{
	{"offsets", on(kmsg.OffsetFetch), func(s *scene) {
		g, a, b := s.name("g"), s.topic("a", 2), s.topic("b", 1)
		s.ask("an unknown group's offsets", s.fetchOffsets(g, of(a, 0)))
		s.ask("all of an unknown group's offsets", s.fetchOffsets(g, nil))
		s.ask("two topics", withMetadata("note", s.commit(g, place{a, 0, 5}, place{b, 0, 7})))
		s.ask("partitions with and without a commit", s.fetchOffsets(g, slices.Concat(of(a, 0, 1), of(b, 0))))
		s.ask("a null list", s.fetchOffsets(g, nil))
		s.ask("an empty list", s.fetchOffsets(g, []partitions{}))
		s.ask("a topic without partitions", s.fetchOffsets(g, of(a)))
		s.ask("one partition twice", s.fetchOffsets(g, of(a, 0, 0)))
		s.ask("unknown partitions", s.fetchOffsets(g, of(a, -1, 2)))
		s.ask("an unknown topic", s.fetchOffsets(g, of(s.name("absent"), 0)))
		s.ask("a bad name", s.fetchOffsets(g, of(s.name("a b"), 0)))
		s.ask("stable offsets", edited(s.fetchOffsets(g, of(a, 0)), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
	}},
	{"values", commits, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		try := func(step string, request *kmsg.OffsetCommitRequest) {
			s.ask(step, request)
			s.ask("after "+step, s.fetchOffsets(g, of(t, 0)))
		}
		for _, offset := range []int64{1<<63 - 1, 0, -1, -7} {
			try(fmt.Sprint("offset ", offset), s.commit(g, place{t, 0, offset}))
		}
		for _, size := range []int{0, 4096, 4097} {
			try(fmt.Sprint(size, " bytes of metadata"), withMetadata(strings.Repeat("m", size), s.commit(g, place{t, 0, int64(size)})))
		}
		for _, epoch := range []int32{0, 9, -5} {
			try(fmt.Sprint("leader epoch ", epoch), edited(s.commit(g, place{t, 0, 1}), func(r *kmsg.OffsetCommitRequest) {
				r.Topics[0].Partitions[0].LeaderEpoch = epoch
			}))
		}
		try("a retention and a timestamp", edited(s.commit(g, place{t, 0, 2}), func(r *kmsg.OffsetCommitRequest) {
			r.RetentionTimeMillis, r.Topics[0].Partitions[0].Timestamp = 3_600_000, t0
		}))
		try("one partition twice", s.commit(g, place{t, 0, 4}, place{t, 0, 3}))
	}},
	{"bad commits", commits, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 2)
		s.ask("only an unknown topic", s.commit(g, place{s.name("absent"), 0, 1}))
		s.ask("that made no group", describeGroups(g))
		s.ask("unknown partitions beside a known one", s.commit(g, place{t, -1, 1}, place{t, 0, 1}, place{t, 2, 1}))
		s.ask("too much metadata beside a good commit", withMetadata(strings.Repeat("m", 5000), s.commit(g, place{t, 0, 2}, place{t, 1, 2})))
		s.ask("what was taken", s.fetchOffsets(g, of(t, 0, 1)))
		s.ask("a commit without a group", s.commit("", place{t, 0, 1}))
		s.ask("the offsets of no group", s.fetchOffsets("", of(t, 0)))
	}},
	{"members commit", commits.from(1), func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		a, p := s.member(g, t), place{t, 0, 1}
		each := func(state string) {
			s.ask("a member's commit, "+state, a.commit(p))
			s.ask("another generation's commit, "+state, a.inGeneration(a.generation+1).commit(p))
			s.ask("a stranger's commit, "+state, a.stranger().commit(p))
			s.ask("an outsider's commit, "+state, s.commit(g, p))
			s.ask("the offsets, "+state, s.fetchOffsets(g, of(t, 0)))
			p.offset++
		}
		s.ask("a member of an unknown group", a.stranger().inGeneration(3).commit(p))
		a.join("the first member joins")
		each("before the assignment")
		s.do(a.sync(a))
		each("in a stable group")
		b := s.member(g, t)
		second := b.beginJoin()
		s.awaitGroup(g, "PreparingRebalance", 2)
		each("in a rebalance")
		s.do(a.leave())
		second.answer("the second member joins")
		s.do(b.leave())
		each("in an empty group")
		s.ask("a member id without a generation", s.member(g).stranger().commit(p))
		s.ask("a generation without a member id", s.member(g).inGeneration(0).commit(p))
	}},
	{"the topic is deleted", commits, func(s *scene) {
		g, t := s.name("g"), s.topic("t", 1)
		stale := s.commit(g, place{t, 0, 5})
		s.ask("a commit", stale)
		s.dropTopic(t)
		s.ask("a commit to a deleted topic", stale)
		s.topic("t", 1)
		s.ask("the offsets of a topic that was created again", s.fetchOffsets(g, of(t, 0)))
		s.ask("a commit to a topic that was created again", stale)
	}},
	{"several groups", on(kmsg.OffsetFetch).from(8), func(s *scene) {
		g, h, t := s.name("g"), s.name("h"), s.topic("t", 1)
		s.do(s.commit(g, place{t, 0, 1}))
		s.do(s.commit(h, place{t, 0, 2}))
		several := func(groups ...string) *kmsg.OffsetFetchRequest {
			request := &kmsg.OffsetFetchRequest{}
			for _, group := range groups {
				request.Groups = append(request.Groups, s.fetchOffsets(group, nil).Groups...)
			}
			return request
		}
		s.ask("three groups", several(g, s.name("absent"), h))
		s.ask("one group twice", several(g, g))
		s.ask("no groups", several())
		s.ask("a stranger in a classic group", edited(several(g), func(r *kmsg.OffsetFetchRequest) {
			r.Groups[0].MemberID, r.Groups[0].MemberEpoch = new(chosenID+"stranger"), 4
		}))
	}},
	{"deletion", on(kmsg.OffsetDelete), func(s *scene) {
		g, a, b := s.name("g"), s.topic("a", 2), s.topic("b", 2)
		s.ask("an unknown group", deleteOffsets(g, a, 0))
		s.ask("no group", deleteOffsets("", a, 0))
		s.do(s.commit(g, place{a, 0, 1}, place{a, 1, 1}, place{b, 0, 1}, place{b, 1, 1}))
		s.ask("an offset", deleteOffsets(g, a, 0))
		s.ask("that offset again, twice", deleteOffsets(g, a, 0, 0))
		s.ask("unknown partitions", deleteOffsets(g, a, -1, 2))
		s.ask("an unknown topic", deleteOffsets(g, s.name("absent"), 0))
		s.ask("a topic without partitions", deleteOffsets(g, a))
		m := s.member(g, a).alone()
		s.ask("a topic that a member reads", deleteOffsets(g, a, 1))
		s.ask("a topic that no member reads", deleteOffsets(g, b, 0))
		s.ask("what is left", s.fetchOffsets(g, nil))
		s.do(m.leave())
		s.member(g).but(func(m *member) { m.protocolType = "connect" }).alone()
		s.ask("a group of workers", deleteOffsets(g, b, 1))
	}},
}
