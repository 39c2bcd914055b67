package rules

import (
	"encoding/binary"
	"errors"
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
//
// Keys have a kind in place of a version: compaction compares them byte for
// byte, so the key of a thing can never change.
type Record struct{ Key, Value []byte }

const (
	kindGroup  = 1
	kindOffset = 2
)

var (
	groupFormat  = feature.NewFormat("group record", feature.Level1)
	offsetFormat = feature.NewFormat("offset record", feature.Level1)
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
		value = appendNumber(appendText(value, m.assignment), len(m.protocols))
		for _, p := range m.protocols {
			value = appendText(appendText(value, p.Name), p.Metadata)
		}
	}
	return Record{Key: groupKey(g.name), Value: value}
}

func offsetRecord(group string, p partition, o offset) Record {
	key := appendNumber(make([]byte, 0, len(group)+len(p.topic)+12), kindOffset)
	key = appendNumber(appendText(appendText(key, group), p.topic), p.index)
	if o.next < 0 {
		return Record{Key: key}
	}
	value := appendNumber(make([]byte, 0, len(o.metadata)+len(o.committer)+48), 1)
	value = appendNumber(appendNumber(appendText(value, o.topicID[:]), o.next), o.leaderEpoch)
	value = appendNumber(appendText(appendText(value, o.metadata), o.committer), o.sequence)
	return Record{Key: key, Value: value}
}

// Restore applies the next record of the log, and keeps no view of it. After
// an error the Shard must not be used: it would lack what the record said.
func (s *Shard) Restore(record Record) error {
	key := fields{decode.NewReader(record.Key)}
	kind, name := key.Varint(), key.text()
	var p partition
	format := groupFormat
	switch {
	case kind == kindOffset:
		p, format = partition{topic: key.text(), index: key.Varint32()}, offsetFormat
	case kind > kindOffset:
		return fmt.Errorf("its key is of kind %d, which is newer than this release reads: %w", kind, feature.ErrNewer)
	case kind != kindGroup:
		key.Fail()
	}
	if err := key.finish(); err != nil {
		return err
	}
	value := fields{decode.NewReader(record.Value)}
	if record.Value != nil {
		if err := format.Check(value.Varint()); err != nil {
			return err
		}
	}
	g := s.findOrDraft(name)
	s.groups[name] = g
	switch {
	case kind == kindOffset && record.Value == nil:
		g.setOffset(p, noOffset)
	case kind == kindOffset:
		g.setOffset(p, value.offset())
	case record.Value == nil:
		g.restore(group{})
	default:
		g.restore(value.group())
	}
	// Deleted groups must not pile up while a long log is read.
	if g.generation == 0 && len(g.offsets) == 0 {
		delete(s.groups, name)
	}
	return value.finish()
}

func (g *group) restore(stored group) {
	g.state, g.generation, g.members = stored.state, stored.generation, stored.members
	g.protocolType, g.protocol, g.leaderID = stored.protocolType, stored.protocol, stored.leaderID
	g.recount()
}

func (f *fields) offset() offset {
	var o offset
	id := f.view()
	copy(o.topicID[:], id)
	o.next, o.leaderEpoch, o.metadata, o.committer, o.sequence = f.Varint(), f.Varint32(), f.text(), f.text(), f.Varint()
	f.Require(len(id) == len(o.topicID) && o.next >= 0)
	return o
}

func (f *fields) group() group {
	stateNumber := f.Varint()
	g := group{state: state(stateNumber), generation: f.Varint32(), protocolType: f.text(), protocol: f.text(), leaderID: f.text()}
	for range f.count(maxMembers) {
		m := &member{
			id: f.text(), instanceID: f.text(), clientID: f.text(), clientHost: f.text(),
			sessionTimeout: f.millis(), rebalanceTimeout: f.millis(), assignment: f.bytes(),
		}
		for range f.count(maxProtocols) {
			m.protocols = append(m.protocols, codec.GroupProtocol{Name: f.text(), Metadata: f.bytes()})
		}
		g.members = append(g.members, m)
	}
	f.Require(stateNumber >= 0 && stateNumber <= int64(stable) && g.generation > 0 && (g.state == empty) == (len(g.members) == 0))
	if len(g.members) > 0 {
		f.Require(slices.ContainsFunc(g.members[0].protocols, func(p codec.GroupProtocol) bool { return g.allOffer(p.Name, nil) }))
	}
	return g
}

func appendNumber[T ~uint8 | ~int | ~int32 | ~int64](dst []byte, number T) []byte {
	return binary.AppendVarint(dst, int64(number))
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(appendNumber(dst, len(text)), text...)
}

// fields reads a key or a value.
type fields struct{ decode.Reader }

func (f *fields) millis() time.Duration { return time.Duration(f.Varint32()) * time.Millisecond }

// count reads how many things follow, each of which takes at least a byte.
func (f *fields) count(most int) int {
	count := f.Count(f.Varint(), 1)
	if !f.Require(count <= most) {
		return 0
	}
	return count
}

func (f *fields) view() []byte { return f.Take(int(f.Varint32())) }

func (f *fields) text() string { return string(f.view()) }

func (f *fields) bytes() []byte { return append([]byte(nil), f.view()...) }

func (f *fields) finish() error {
	if !f.Done() {
		return errors.New("it is malformed")
	}
	return nil
}
