package rules

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/feature"
)

// Record is one record of the transactions topic: all there is to say of one id.
// A nil Value is a tombstone.
//
// Numbers are zigzag varints. A text is its length, then its bytes. Times are
// milliseconds since 1970, or -1.
//
//	key            | kind 1 | transactional id |
//	value          | version | producer | previous: producer | timeout ms | number | outcome |
//	               | started | updated | open: participants | count, 0 or 1 | ending | count | owed: ending ... |
//	               | in version 2, which only a record with a reservation has, reserved: participants |
//	  producer     | id | epoch |
//	  ending       | producer | number | commit | started | participants |
//	  participants | count | participant ... |
//	  participant  | group |, or if that is empty, | group | topic id, 16 bytes | partition |
type Record struct{ Key, Value []byte }

const kindID, reservingVersion = 1, 2

var idFormat = feature.NewFormat("transaction record", feature.Level2, feature.Level2)

func idKey(name string) []byte { return appendText(appendNumbers(nil, kindID), name) }

func (h *holder) record() Record {
	version := int64(1)
	if len(h.reserved) > 0 {
		version = reservingVersion
	}
	value := appendNumbers(make([]byte, 0, 512), version,
		h.producer.ID, int64(h.producer.Epoch), h.previous.ID, int64(h.previous.Epoch),
		h.timeout.Milliseconds(), h.number, int64(h.outcome), millisOf(h.startedAt), millisOf(h.updatedAt))
	value = appendParticipants(value, h.open)
	if h.ending == nil {
		value = appendEndings(value)
	} else {
		value = appendEndings(value, *h.ending)
	}
	if value = appendEndings(value, h.owed...); version == reservingVersion {
		value = appendParticipants(value, h.reserved)
	}
	return Record{Key: idKey(h.name), Value: value}
}

func appendEndings(dst []byte, endings ...ending) []byte {
	dst = appendNumbers(dst, int64(len(endings)))
	for _, e := range endings {
		var commit int64
		if e.marker.Commit {
			commit = 1
		}
		dst = appendNumbers(dst, e.marker.ID, int64(e.marker.Epoch), e.marker.Number, commit, millisOf(e.startedAt))
		dst = appendParticipants(dst, union(e.to, e.absent))
	}
	return dst
}

func appendParticipants(dst []byte, participants []codec.Participant) []byte {
	dst = appendNumbers(dst, int64(len(participants)))
	for _, p := range participants {
		if dst = appendText(dst, p.Group); p.Group == "" {
			dst = appendNumbers(append(dst, p.Partition.Topic[:]...), int64(p.Partition.Index))
		}
	}
	return dst
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		dst = binary.AppendVarint(dst, number)
	}
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(appendNumbers(dst, int64(len(text))), text...)
}

func millisOf(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

var errMalformed = errors.New("it is malformed")

// Restore applies the next record of the log, and keeps no view of it. After an
// error the Shard must not be used: it would lack what the record said.
func (s *Shard) Restore(record Record) error {
	key := fields{decode.NewReader(record.Key)}
	kind := key.Varint()
	if kind > kindID {
		return fmt.Errorf("its key is of kind %d, which is newer than this release reads: %w", kind, feature.ErrNewer)
	}
	name := key.text()
	if kind != kindID || !key.Done() {
		return errMalformed
	}
	if former := s.ids[name]; former != nil {
		s.unindex(former)
	}
	if record.Value == nil {
		return nil
	}
	value := fields{decode.NewReader(record.Value)}
	version := value.Varint()
	if err := idFormat.Check(version); err != nil {
		return err
	}
	h := value.holder(name)
	if version == reservingVersion {
		h.reserved = value.participants()
		value.Require(max(len(h.reserved), len(h.open)) <= maxReserved)
	}
	if !value.Done() {
		return errMalformed
	}
	h.inherit()
	s.index(h)
	return nil
}

// fields reads a key or a value.
type fields struct{ decode.Reader }

func (f *fields) holder(name string) *holder {
	h := &holder{
		name: name, producer: f.producer(), previous: f.producer(), timeout: time.Duration(f.within(1, math.MaxInt32)) * time.Millisecond,
		number: f.within(0, math.MaxInt64), outcome: outcome(f.within(0, int64(aborted))), startedAt: f.time(), updatedAt: f.time(), open: f.participants(),
	}
	if endings := f.endings(1); len(endings) > 0 {
		h.ending = &endings[0]
	}
	h.owed = f.endings(maxOwed)
	f.Require(h.producer.ID >= 0 && h.producer.Epoch >= 0)
	return h
}

func (f *fields) endings(most int64) (endings []ending) {
	for range f.within(0, most) {
		e := ending{marker: codec.Marker{Producer: f.producer(), Number: f.Varint(), Commit: f.within(0, 1) == 1}, startedAt: f.time(), to: f.participants()}
		f.Require(len(e.to) > 0)
		endings = append(endings, e)
	}
	return endings
}

func (f *fields) participants() (participants []codec.Participant) {
	for i := range f.Count(f.within(0, MaxPartitions+MaxGroups), 2) {
		p := codec.Participant{Group: f.text()}
		if p.Group == "" {
			copy(p.Partition.Topic[:], f.Take(len(p.Partition.Topic)))
			p.Partition.Index = f.Varint32()
		}
		f.Require(i == 0 || participants[i-1].Compare(p) < 0)
		participants = append(participants, p)
	}
	return participants
}

func (f *fields) producer() codec.Producer {
	return codec.Producer{ID: f.Varint(), Epoch: int16(f.within(math.MinInt16, math.MaxInt16))}
}

func (f *fields) time() time.Time {
	if millis := f.Varint(); millis >= 0 {
		return time.UnixMilli(millis)
	}
	return time.Time{}
}

func (f *fields) text() string { return string(f.Take(int(f.Varint32()))) }

func (f *fields) within(least, most int64) int64 {
	number := f.Varint()
	if !f.Require(least <= number && number <= most) {
		return least
	}
	return number
}
