package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/feature"
)

// Record is one record of the offsets topic. A nil Value is a tombstone.
//
// Numbers are zigzag varints. A text is its length, then its bytes.
//
//	group key     | kind 1 | group |
//	group value   | version | state | generation | protocol type | protocol | leader | count | member ... |
//	  member      | id | instance id | client id | client host | session ms | rebalance ms | assignment | count | protocol ... |
//	  protocol    | name | metadata |
//	offset key    | kind 2 | group | topic | partition |
//	offset value  | version | topic id | offset | leader epoch | metadata | committer | sequence |
//	              | retention ms, from version 2 |
//
// The records of the consumer protocol are in consumer_record.go, and those of transactions in pending_record.go.
//
// Keys have a kind in place of a version: compaction compares them byte for
// byte, so the key of a thing can never change.
type Record struct{ Key, Value []byte }

const (
	kindGroup         = 1
	kindOffset        = 2
	kindConsumerGroup = 3
	kindConsumer      = 4
	kindPending       = 5
	kindEnding        = 6
)

var (
	groupFormat  = feature.NewFormat("group record", feature.Level1)
	offsetFormat = feature.NewFormat("offset record", feature.Level1, feature.Level2)
)

func groupKey(name string) []byte { return appendText(appendNumber(nil, kindGroup), name) }

func (g *group) record() Record {
	value := appendNumber(make([]byte, 0, g.memberBytes+64), 1)
	value = appendNumber(appendNumber(value, g.state), g.generation)
	value = appendText(appendText(appendText(value, g.protocolType), g.protocol), g.leaderID)
	value = appendNumber(value, len(g.members))
	for _, m := range g.members {
		value = appendText(appendText(appendText(appendText(value, m.id), m.instanceID), m.clientID), m.clientHost)
		value = appendNumber(appendNumber(value, m.sessionTimeout.Milliseconds()), m.rebalanceTimeout.Milliseconds())
		value = appendProtocols(appendText(value, m.assignment), m.protocols)
	}
	return Record{Key: groupKey(g.name), Value: value}
}

func appendProtocols(dst []byte, protocols []codec.GroupProtocol) []byte {
	dst = appendNumber(dst, len(protocols))
	for _, p := range protocols {
		dst = appendText(appendText(dst, p.Name), p.Metadata)
	}
	return dst
}

// offsetRecord uses version 2 only for a retention, which the driver allows only at its level.
func offsetRecord(group string, p partition, o offset) Record {
	key := appendNumber(make([]byte, 0, len(group)+len(p.topic)+12), kindOffset)
	key = appendNumber(appendText(appendText(key, group), p.topic), p.index)
	if o.next < 0 {
		return Record{Key: key}
	}
	version := 1
	if o.retention != 0 {
		version = 2
	}
	value := appendOffset(appendNumber(make([]byte, 0, len(o.metadata)+len(o.committer)+48), version), o)
	if version >= 2 {
		value = appendNumber(value, o.retention.Milliseconds())
	}
	return Record{Key: key, Value: value}
}

func appendOffset(dst []byte, o offset) []byte {
	dst = appendNumber(appendNumber(appendText(dst, o.topicID[:]), o.next), o.leaderEpoch)
	return appendNumber(appendText(appendText(dst, o.metadata), o.committer), o.sequence)
}

// Restore applies the next record of the log, which has the timestamp storedAt, and keeps no
// view of it. After an error the Shard must not be used: it would lack what the record said.
func (s *Shard) Restore(record Record, storedAt time.Time) error {
	key := fields{decode.NewReader(record.Key)}
	kind, name := key.Varint(), key.text()
	var p partition
	var memberID string
	var producerID int64
	format := groupFormat
	switch {
	case kind == kindOffset:
		p, format = partition{topic: key.text(), index: key.Varint32()}, offsetFormat
	case kind == kindConsumerGroup:
		format = consumerGroupFormat
	case kind == kindConsumer:
		memberID, format = key.text(), consumerFormat
	case kind == kindPending:
		producerID, format = key.Varint(), pendingFormat
	case kind == kindEnding:
		producerID, format = key.Varint(), endingFormat
		key.Require(name == "")
	case kind > kindEnding:
		return fmt.Errorf("its key is of kind %d, which is newer than this release reads: %w", kind, feature.ErrNewer)
	case kind != kindGroup:
		key.Fail()
	}
	if err := key.finish(); err != nil {
		return err
	}
	value, isTombstone := fields{decode.NewReader(record.Value)}, record.Value == nil
	var version int64
	if !isTombstone {
		version = value.Varint()
		if err := format.Check(version); err != nil {
			return err
		}
	}
	g := s.findOrDraft(name)
	s.groups[name] = g
	switch {
	case kind == kindOffset && isTombstone:
		g.setOffset(p, noOffset)
	case kind == kindOffset:
		o := value.offset(version, storedAt)
		value.Require(o.next >= 0)
		g.setOffset(p, o)
	case kind == kindPending && isTombstone:
		g.setPending(producerID, nil)
	case kind == kindPending:
		g.setPending(producerID, value.transaction(producerID))
	case kind == kindEnding && isTombstone:
		delete(s.ended, producerID)
	case kind == kindEnding:
		s.ended[producerID] = ending{number: value.Varint(), at: storedAt}
	case kind == kindConsumerGroup:
		g.restoreConsumers(func(c *consumerGroup) { c.restore(&value, isTombstone) })
	case kind == kindConsumer:
		g.restoreConsumers(func(c *consumerGroup) { c.restoreMember(memberID, &value, isTombstone) })
	case isTombstone:
		g.restore(group{})
	default:
		g.restore(value.group())
	}
	if kind != kindOffset && kind != kindPending {
		g.storedAt = storedAt
	}
	// Deleted groups must not pile up while a long log is read.
	if g.generation == 0 && g.consumers == nil && !g.hasOffsets() {
		delete(s.groups, name)
	}
	return value.finish()
}

func (g *group) restore(stored group) {
	g.state, g.generation, g.members = stored.state, stored.generation, stored.members
	g.protocolType, g.protocol, g.leaderID = stored.protocolType, stored.protocol, stored.leaderID
	g.recount()
}

func (f *fields) offset(version int64, committedAt time.Time) offset {
	o := offset{topicID: f.topicID(), next: f.Varint(), leaderEpoch: f.Varint32(), metadata: f.text(), committer: f.text(), sequence: f.Varint(), committedAt: committedAt}
	if version >= 2 {
		o.retention = retentionOf(f.Varint())
	}
	return o
}

func (f *fields) group() group {
	stateNumber := f.Varint()
	g := group{state: state(stateNumber), generation: f.Varint32(), protocolType: f.text(), protocol: f.text(), leaderID: f.text()}
	for range f.count(maxMembers) {
		g.members = append(g.members, &member{
			id: f.text(), instanceID: f.text(), clientID: f.text(), clientHost: f.text(),
			sessionTimeout: f.millis(), rebalanceTimeout: f.millis(), assignment: f.bytes(), protocols: f.protocols(),
		})
	}
	f.Require(stateNumber >= 0 && stateNumber <= int64(stable) && g.generation > 0 && (g.state == empty) == (len(g.members) == 0))
	if len(g.members) > 0 {
		f.Require(slices.ContainsFunc(g.members[0].protocols, func(p codec.GroupProtocol) bool { return g.allOffer(p.Name, nil) }))
	}
	return g
}
