package rules

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// A consumerGroup has a record for each member, so that one member's step
// towards its target does not store all the others again.
//
//	group key     | kind 3 | group |
//	group value   | version | epoch | assignment epoch | digest of the topics |
//	member key    | kind 4 | group | member id |
//	member value  | version | instance id | epoch | previous epoch | profile | held | target |
//	  profile     | rack | client id | client host | rebalance ms | regex | assignor | count | topic ... |
//	              | session ms | count | protocol ... |
//	  held        | partitions | since epoch | revoking |, the last two for each partition
//	  target      | partitions |
//	  partitions  | count | topic id | count | index ... | ... |, in ascending order
var (
	consumerGroupFormat = feature.NewFormat("consumer group record", feature.Level2)
	consumerFormat      = feature.NewFormat("consumer member record", feature.Level2)
)

func consumerGroupKey(name string) []byte {
	return appendText(appendNumber(nil, kindConsumerGroup), name)
}

func consumerKey(group, memberID string) []byte {
	return appendText(appendText(appendNumber(nil, kindConsumer), group), memberID)
}

func (c *consumerGroup) record() Record {
	value := appendNumber(appendNumber(appendNumber(nil, 1), c.epoch), c.assignmentEpoch)
	return Record{Key: consumerGroupKey(c.group.name), Value: appendText(value, c.topicsDigest[:])}
}

func (c *consumerGroup) storeMember(m *consumer) { c.group.shard.write(c.memberRecord(m)) }

func (c *consumerGroup) memberRecord(m *consumer) Record {
	value := appendNumber(appendNumber(appendText(appendNumber(nil, 1), m.instanceID), m.epoch), m.previousEpoch)
	value = appendNumber(appendText(appendText(appendText(value, m.rackID), m.clientID), m.clientHost), m.rebalanceTimeout.Milliseconds())
	value = appendNumber(appendText(appendText(value, m.regex), m.assignor), len(m.topics))
	for _, topic := range m.topics {
		value = appendText(value, topic)
	}
	value = appendProtocols(appendNumber(value, m.sessionTimeout.Milliseconds()), m.protocols)
	held := m.sortedHeld()
	value = appendSlots(value, held)
	for _, s := range held {
		revoking := 0
		if m.held[s].revoking {
			revoking = 1
		}
		value = appendNumber(appendNumber(value, m.held[s].sinceEpoch), revoking)
	}
	return Record{Key: consumerKey(c.group.name, m.id), Value: appendSlots(value, m.target)}
}

func appendSlots(dst []byte, sorted []slot) []byte {
	topics := byTopic(sorted)
	dst = appendNumber(dst, len(topics))
	for _, topic := range topics {
		dst = appendNumber(appendText(dst, topic.TopicID[:]), len(topic.Partitions))
		for _, index := range topic.Partitions {
			dst = appendNumber(dst, index)
		}
	}
	return dst
}

// tombstones returns what removes the group's records, and those of its members.
func (c *consumerGroup) tombstones() (records []Record) {
	for _, m := range c.sorted() {
		records = append(records, Record{Key: consumerKey(c.group.name, m.id)})
	}
	return append(records, Record{Key: consumerGroupKey(c.group.name)})
}

// restoreConsumers applies restore to the group's consumers. Compaction may leave the
// members' records before the group's, so an epoch of 0 stands for a record yet to come.
func (g *group) restoreConsumers(restore func(*consumerGroup)) {
	if g.consumers == nil {
		g.consumers = newConsumerGroup(g, 0)
	}
	if restore(g.consumers); g.consumers.epoch == 0 && len(g.consumers.members) == 0 {
		g.consumers = nil
	}
}

func (c *consumerGroup) restore(value *fields, isTombstone bool) {
	if isTombstone {
		c.epoch, c.assignmentEpoch = 0, 0
		return
	}
	c.epoch, c.assignmentEpoch = value.Varint32(), value.Varint32()
	stored := value.view()
	copy(c.topicsDigest[:], stored)
	value.Require(len(stored) == len(c.topicsDigest) && c.assignmentEpoch > 0 && c.epoch >= c.assignmentEpoch)
}

func (c *consumerGroup) restoreMember(id string, value *fields, isTombstone bool) {
	addedBytes := 0
	if former := c.members[id]; former != nil {
		addedBytes -= former.bytes()
		delete(c.members, id)
	}
	if !isTombstone {
		c.members[id] = value.consumer(id)
		addedBytes += c.members[id].bytes()
	}
	c.group.memberBytes += addedBytes
	c.group.shard.bytes += addedBytes
}

func (f *fields) consumer(id string) *consumer {
	m := &consumer{id: id, instanceID: f.text(), epoch: f.Varint32(), previousEpoch: f.Varint32(), held: map[slot]holding{}}
	m.profile = profile{rackID: f.text(), clientID: f.text(), clientHost: f.text(), rebalanceTimeout: f.millis(), regex: f.text(), assignor: f.text()}
	for range f.count(maxMemberBytes / topicOverheadBytes) {
		m.topics = append(m.topics, f.text())
	}
	m.sessionTimeout, m.protocols = f.millis(), f.protocols()
	for _, s := range f.slots() {
		m.held[s] = holding{sinceEpoch: f.Varint32(), revoking: f.Varint() != 0}
	}
	m.target = f.slots()
	f.Require(id != "" && m.epoch >= codec.AwayEpoch && slices.IsSorted(m.topics))
	return m
}

func (f *fields) slots() (slots []slot) {
	for range f.count(maxMemberBytes) {
		id := f.topicID()
		for range f.count(maxMemberBytes) {
			next := slot{id, f.Varint32()}
			f.Require(next.index >= 0 && (len(slots) == 0 || compareSlots(slots[len(slots)-1], next) < 0))
			slots = append(slots, next)
		}
	}
	return slots
}
