package rules

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// One record has all the offsets that a transaction holds in a group, so its end needs one tombstone.
// An ending belongs to no group: the name in its key is empty.
//
//	pending key    | kind 5 | group | producer id |
//	pending value  | version | producer epoch | transaction number | since ms | count | offset ... |
//	  offset       | topic | partition | rank | topic id | offset | leader epoch | metadata | committer | sequence |
//	ending key     | kind 6 | "" | producer id |
//	ending value   | version | transaction number |
var (
	pendingFormat = feature.NewFormat("pending offsets record", feature.Level2)
	endingFormat  = feature.NewFormat("ended transaction record", feature.Level2)
)

// pendingRecord returns a tombstone if t is nil.
func pendingRecord(group string, producerID int64, t *transaction) Record {
	key := appendNumber(appendText(appendNumber(nil, kindPending), group), producerID)
	if t == nil {
		return Record{Key: key}
	}
	value := appendNumber(appendNumber(appendNumber(nil, 1), int32(t.Epoch)), t.number)
	value = appendNumber(appendNumber(value, t.since.UnixMilli()), len(t.offsets))
	for _, p := range sortedPartitions(t.offsets) {
		o := t.offsets[p]
		value = appendOffset(appendNumber(appendNumber(appendText(value, p.topic), p.index), o.rank), o.offset)
	}
	return Record{Key: key, Value: value}
}

func (f *fields) transaction(producerID int64) *transaction {
	epoch := f.Varint32()
	t := &transaction{Producer: codec.Producer{ID: producerID, Epoch: int16(epoch)}, number: f.Varint(), since: time.UnixMilli(f.Varint()), offsets: map[partition]pendingOffset{}}
	for range f.count(maxOffsets) {
		p := partition{topic: f.text(), index: f.Varint32()}
		t.offsets[p] = pendingOffset{rank: f.Varint(), offset: f.offset(1, t.since)}
	}
	f.Require(int32(t.Epoch) == epoch && t.number > 0 && len(t.offsets) > 0)
	return t
}

func endingKey(producerID int64) []byte {
	return appendNumber(appendText(appendNumber(nil, kindEnding), ""), producerID)
}

func endingRecord(producerID, number int64) Record {
	return Record{Key: endingKey(producerID), Value: appendNumber(appendNumber(nil, 1), number)}
}
