package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/pattern"
)

// Expiry says that some of a group's offsets were removed for their age.
type Expiry struct {
	Group   string
	Offsets int
}

// Both of the times that count are those of records, so they pass to the next
// coordinator: that of the commit, and that at which the group became empty.
func (e ExpireOffsets) apply(s *Shard, ticket Ticket) {
	var expired []Expiry
	for _, g := range s.groupsByName() {
		if count := g.expireOffsets(time.Duration(e)); count > 0 {
			expired = append(expired, Expiry{g.name, count})
		}
	}
	s.reply(Reply{Ticket: ticket, Expired: expired})
}

func (g *group) expireOffsets(retention time.Duration) (count int) {
	isOld := func(o offset) bool {
		since := o.committedAt
		if g.size() == 0 && g.storedAt.After(since) {
			since = g.storedAt
		}
		return g.shard.now.Sub(since) >= cmp.Or(o.retention, retention)
	}
	old := map[string]bool{}
	for p, o := range g.offsets {
		if isOld(o) {
			old[p.topic] = true
		}
	}
	// During a classic rebalance, the subscriptions are not all known.
	if len(old) == 0 || g.state == preparing || g.state == completing || len(g.invited) > 0 {
		return 0
	}
	subscribed := g.subscribed(slices.Collect(maps.Keys(old)))
	// A pending offset is about to renew its partition's, which an abort must leave in place.
	count = g.dropOffsets(func(p partition, o offset) bool { return !subscribed[p.topic] && g.unstable[p] == 0 && isOld(o) })
	if g.size() == 0 && !g.hasOffsets() {
		g.delete()
	}
	return count
}

func (e DeleteOffsets) apply(s *Shard, ticket Ticket) {
	g := s.groups[e.Group]
	switch {
	case g == nil:
		s.reply(Reply{Ticket: ticket, Err: errUnknownGroup(e.Group)})
	case len(g.members) > 0 && g.protocolType != consumerProtocolType:
		s.reply(Reply{Ticket: ticket, Err: g.errNotEmpty()})
	default:
		subscribed, named := g.subscribed(slices.Collect(maps.Keys(e.Partitions))), map[partition]bool{}
		for topic, indexes := range e.Partitions {
			for _, index := range indexes {
				named[partition{topic, index}] = !subscribed[topic]
			}
		}
		g.dropOffsets(func(p partition, _ offset) bool { return named[p] })
		g.maybeLinger()
		s.reply(Reply{Ticket: ticket, Deleted: codec.DeleteOffsetsReply{Subscribed: subscribed}})
	}
}

// subscribed returns those of topics that a member reads. A member whose
// subscription cannot be understood may read any.
func (g *group) subscribed(topics []string) map[string]bool {
	named, regexes, readsAny := map[string]bool{}, map[string]func(string) bool{}, false
	add := func(topics []string) {
		for _, topic := range topics {
			named[topic] = true
		}
	}
	for _, m := range g.members {
		in := embedded{decode.NewReader(m.subscription(g.protocol))}
		in.Int16()
		add(in.topics())
		readsAny = readsAny || in.Failed() || g.protocolType != consumerProtocolType
	}
	if g.consumers != nil {
		for _, m := range g.consumers.members {
			if add(m.topics); m.regex != "" && regexes[m.regex] == nil {
				regexes[m.regex] = pattern.Matcher(m.regex)
			}
		}
	}
	subscribed := map[string]bool{}
	for _, topic := range topics {
		reads := readsAny || named[topic]
		for _, matches := range regexes {
			reads = reads || matches(topic)
		}
		if reads {
			subscribed[topic] = true
		}
	}
	return subscribed
}

func (g *group) errNotEmpty() error {
	return errcode.Errorf(errcode.GroupNotEmpty, "group %q has %d active members; stop them first", g.name, g.size())
}
