package rules

import (
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/assign"
	"github.com/echolog/echolog/internal/errcode"
)

// process is a client of either protocol that keeps its rules, however slowly.
type process struct {
	classic    bool
	id         string
	instanceID *string
	epoch      int32
	topics     []string
	// reading follows assigned, but only once the process gets round to it.
	reading, assigned report
	// inDoubt makes the next heartbeat a full one.
	inDoubt bool

	// next is a classic member's next request, and waiting the one that is out.
	next    Event
	waiting Ticket
}

func (p *process) catchUp() { p.reading = maps.Clone(p.assigned) }

func (p *process) loseAll() { p.epoch, p.reading, p.assigned = codec.JoinEpoch, report{}, report{} }

func (p *process) readingByTopic() []codec.TopicPartitions {
	return byTopic(slices.SortedFunc(maps.Keys(p.reading), compareSlots))
}

func (p *process) heartbeat(w *world, replyIsLost, sayOwned bool) {
	e := (&reader{id: p.id, instanceID: p.instanceID, epoch: p.epoch}).request()
	if p.epoch == codec.JoinEpoch || p.inDoubt {
		e.RebalanceTimeoutMillis, e.Topics, sayOwned = int32(rebalance.Milliseconds()), p.topics, true
	}
	if sayOwned {
		// A partition counts as owned from the moment that the process hears of it.
		maps.Copy(p.reading, p.assigned)
		e.Owned = p.readingByTopic()
	}
	reply := w.reply(w.send(e))
	require.LessOrEqual(w.t, w.writes, 1, "a failover could tear this step")
	switch p.inDoubt = replyIsLost; {
	case replyIsLost:
	case reply.Err != nil:
		require.Contains(w.t, []errcode.Code{errcode.FencedMemberEpoch, errcode.UnknownMember, errcode.UnknownGroup, errcode.UnreleasedInstance}, errcode.Of(reply.Err))
		p.loseAll()
	default:
		if p.epoch = reply.Consumer.MemberEpoch; reply.Consumer.Assignment != nil {
			p.assigned = reportOf(reply.Consumer.Assignment)
			maps.Copy(p.reading, p.assigned)
		}
	}
}

func (p *process) who() codec.GroupMember {
	return codec.GroupMember{Group: "g", MemberID: p.id, Generation: p.epoch}
}

func (p *process) speakClassic(w *world) {
	if p.waiting != 0 {
		return
	}
	if _, joins := p.next.(Join); joins {
		p.catchUp()
		subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: p.topics}
		for _, topic := range w.shard.catalog.named(slices.SortedFunc(maps.Keys(p.reading), compareSlots)) {
			subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic.Topic, Partitions: topic.Partitions})
		}
		join := joinOf(p.who(), "cooperative-sticky")
		join.RequireMemberID, join.Protocols[0].Metadata = true, subscription.AppendTo(nil)
		p.next = join
	}
	p.waiting = w.send(p.next)
}

func (p *process) hearClassic(w *world, replyIsLost bool) {
	if p.waiting == 0 || !w.answered(p.waiting) {
		return
	}
	reply, asked := w.reply(p.waiting), p.next
	p.waiting, p.next = 0, Join{}
	switch code := errcode.Of(reply.Err); {
	case replyIsLost || code == errcode.RebalanceInProgress:
		return
	case code != errcode.OK:
		require.Contains(w.t, []errcode.Code{errcode.IllegalGeneration, errcode.UnknownMember}, code)
		if p.loseAll(); code == errcode.UnknownMember {
			p.id = ""
		}
		return
	}
	switch asked.(type) {
	case Join:
		if p.id = reply.Join.MemberID; !reply.Join.JoinAgain {
			p.epoch = reply.Join.Generation
			p.next = Sync{GroupMember: p.who(), Assignments: lead(w.shard.catalog, reply.Join.Members)}
		}
	case Sync:
		p.assigned, _, _ = parseAssignment(reply.Sync.Assignment, w.shard.catalog)
		if maps.Copy(p.reading, p.assigned); len(p.reading) == len(p.assigned) {
			p.next = Heartbeat(p.who())
		}
	default:
		p.next = asked
	}
}

// lead assigns as the leader of a classic group does.
func lead(catalog *Catalog, described []codec.MemberDescription) map[string][]byte {
	members, counts := make([]assign.Member, len(described)), assign.Counts{}
	for name, topic := range catalog.topics {
		counts[name] = topic.Partitions
	}
	for i, m := range described {
		subscribed, _ := parseSubscription(m.Metadata, catalog)
		members[i].Topics = subscribed.topics
		for s := range subscribed.owned {
			members[i].Owned = append(members[i].Owned, assign.Partition{Topic: catalog.names[s.topicID], Partition: s.index})
		}
	}
	shares, _ := assign.CooperativeSticky(members, counts)
	assignments := map[string][]byte{}
	for i, share := range shares {
		var topics []codec.TopicPartitions
		for _, p := range share {
			topics = append(topics, codec.TopicPartitions{Topic: p.Topic, Partitions: []int32{p.Partition}})
		}
		assignments[described[i].MemberID] = appendAssignment(topics)
	}
	return assignments
}
