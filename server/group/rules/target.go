package rules

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/assign"
	"github.com/echolog/echolog/internal/errcode"
)

// The assignors of the consumer protocol, by Kafka's names.
const (
	uniformAssignor = "uniform"
	rangeAssignor   = "range"
)

type digest [sha256.Size]byte

// A demand is what a group's subscriptions come to in one Catalog.
type demand struct {
	// topics has the sorted topics of each member, which all exist.
	topics     map[*consumer][]string
	counts     assign.Counts
	partitions int
	digest     digest
}

// electAssignor returns the one that most members ask for.
func (c *consumerGroup) electAssignor() string {
	votes := map[string]int{}
	for _, m := range c.members {
		votes[m.assignor]++
	}
	if votes[rangeAssignor] > votes[uniformAssignor] {
		return rangeAssignor
	}
	return uniformAssignor
}

// demandWith returns the demand that there would be if m, which may be new, had the profile p.
func (c *consumerGroup) demandWith(m *consumer, p *profile) (demand, error) {
	name, catalog := c.group.name, c.group.shard.catalog
	profiles := map[*consumer]*profile{}
	for _, other := range c.members {
		profiles[other] = &other.profile
	}
	profiles[m] = p
	matches := map[string][]string{}
	for _, p := range profiles {
		if p.regex != "" {
			matches[p.regex] = nil
		}
	}
	if len(matches) > maxRegexes {
		return demand{}, errcode.Errorf(errcode.GroupFull, "the members of group %q would have more than %d different regular expressions; give them the same", name, maxRegexes)
	}
	for regex := range matches {
		matches[regex] = catalog.matching(regex)
	}

	d, subscriptions := demand{topics: make(map[*consumer][]string, len(profiles)), counts: assign.Counts{}}, 0
	enforced := p.sight != nil
	for member, p := range profiles {
		matched := matches[p.regex]
		if enforced || p.sight != nil {
			matched = member.seenOf(matched, p.sight, catalog)
		}
		topics := slices.DeleteFunc(slices.Concat(p.topics, matched), func(topic string) bool { return catalog.topics[topic].Partitions == 0 })
		slices.Sort(topics)
		d.topics[member] = slices.Compact(topics)
		if subscriptions += len(d.topics[member]); subscriptions > maxSubscriptions {
			return demand{}, errcode.Errorf(errcode.GroupFull, "the topics of each member of group %q would add up to more than %d; split the group", name, maxSubscriptions)
		}
		for _, topic := range d.topics[member] {
			d.counts[topic] = catalog.topics[topic].Partitions
		}
	}
	var described []byte
	for _, topic := range slices.Sorted(maps.Keys(d.counts)) {
		id := catalog.topics[topic].ID
		described = appendNumber(appendText(described, id[:]), d.counts[topic])
		d.partitions += int(d.counts[topic])
	}
	if d.partitions > maxOffsets {
		return demand{}, errcode.Errorf(errcode.GroupFull, "group %q would read %d partitions, and the limit is %d; split it", name, d.partitions, maxOffsets)
	}
	d.digest = sha256.Sum256(described)
	return d, nil
}

// seenOf returns those of the topics that a sight shows. Without one, m keeps those that it has and gets no more.
func (m *consumer) seenOf(topics []string, sight codec.Sight, catalog *Catalog) []string {
	if sight != nil {
		return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !sight.Shows(topic) })
	}
	targeted := map[string]bool{}
	for _, s := range m.target {
		targeted[catalog.names[s.topicID]] = true
	}
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !targeted[topic] })
}

// seesOtherwise reports whether m's regular expression would match other topics with another sight.
func (m *consumer) seesOtherwise(sight codec.Sight, catalog *Catalog) bool {
	if m.regex == "" || sight == nil || sight == m.sight {
		return false
	}
	matched := catalog.matching(m.regex)
	return !slices.Equal(m.seenOf(matched, m.sight, catalog), m.seenOf(matched, sight, catalog))
}

// A change is a member's request that was found to fit, and is yet to take effect.
type change struct {
	member  *consumer
	profile profile
	// demand is nil if it cannot have changed.
	demand *demand
	// resighted says that the member's topics change, though its subscription may not.
	resighted bool
}

// prepare checks that m, which may be new, can have the profile p. It changes nothing
// but that a group which fits becomes part of the Shard.
func (c *consumerGroup) prepare(m *consumer, p profile) (change, error) {
	g, next := c.group, change{member: m, profile: p}
	isNew, addedBytes := c.members[m.id] != m, p.bytes()-m.profile.bytes()
	if isNew {
		if len(c.members) >= maxMembers {
			return next, errcode.Errorf(errcode.GroupFull, "group %q already has %d members", g.name, maxMembers)
		}
		addedBytes += m.bytes()
	}
	next.resighted = m.seesOtherwise(p.sight, g.shard.catalog)
	if isNew || next.resighted || !p.subscribesAs(&m.profile) || c.catalog != g.shard.catalog || c.mustRetarget(&p) {
		d, err := c.demandWith(m, &p)
		if err != nil {
			return next, err
		}
		next.demand, addedBytes = &d, addedBytes+d.partitions*slotBytes
		for _, other := range c.members {
			addedBytes -= len(other.target) * slotBytes
		}
	}
	if g.consumers != c { // Its members are not counted yet.
		addedBytes += c.bytes() - g.memberBytes
	}
	if addedBytes <= 0 {
		return next, g.shard.admit(g, 0)
	}
	return next, g.makeRoom(addedBytes)
}

func (c *consumerGroup) bytes() (total int) {
	for _, m := range c.members {
		total += m.bytes()
	}
	return total
}

// update has a change take effect. It stores all that this touches, but for the change's member.
func (c *consumerGroup) update(next change) {
	m := next.member
	resubscribed := c.members[m.id] != m || next.resighted || !next.profile.subscribesAs(&m.profile)
	c.members[m.id], m.profile = m, next.profile
	if d := next.demand; d != nil {
		changed := resubscribed || d.digest != c.topicsDigest
		if changed {
			c.epoch++
		}
		c.topicsDigest, c.catalog = d.digest, c.group.shard.catalog
		if c.mustRetarget(&m.profile) {
			c.retarget(d, m)
		} else if changed {
			c.store()
		}
	}
	c.group.recount()
}

// mustRetarget does not make a classic member wait, which would only join again at once.
func (c *consumerGroup) mustRetarget(asking *profile) bool {
	return c.epoch > c.assignmentEpoch && (asking.classic() || !c.group.shard.now.Before(c.pausedUntil))
}

// retarget stays close to the last targets, and not to what members hold, so that
// a burst of changes does not undo the moves that are under way.
func (c *consumerGroup) retarget(d *demand, storedLater *consumer) {
	catalog, members := c.group.shard.catalog, c.sorted()
	subscribers := make([]assign.Member, len(members))
	for i, m := range members {
		subscribers[i].Topics = d.topics[m]
		for _, s := range m.target {
			subscribers[i].Owned = append(subscribers[i].Owned, assign.Partition{Topic: catalog.names[s.topicID], Partition: s.index})
		}
	}
	divide := assign.Uniform
	if c.electAssignor() == rangeAssignor {
		divide = assign.Ranges
	}
	for i, share := range divide(subscribers, d.counts) {
		target := make([]slot, len(share))
		for j, p := range share {
			target[j] = slot{catalog.topics[p.Topic].ID, p.Partition}
		}
		slices.SortFunc(target, compareSlots)
		if m := members[i]; !slices.Equal(m.target, target) {
			if m.target = target; m != storedLater {
				c.storeMember(m)
			}
		}
	}
	if d.partitions > largeGroupPartitions {
		c.pausedUntil = c.group.shard.now.Add(retargetPause)
	}
	c.assignmentEpoch = c.epoch
	c.store()
	c.group.notice(Notice{Kind: Rebalanced})
}
