package storage

import (
	"bytes"
	"slices"

	"github.com/echolog/echolog/codec"
)

// edit turns one list into the next. First the dropped items leave its front. Then,
// from index at of what is left, the replaced items make way for the added ones.
type edit[Item any] struct {
	dropped, at, replaced int
	added                 []Item
}

// editBetween compares two lists that are in order of offset. For lists that share
// their memory, as after a roll or a trim, it takes no longer than the change is large.
func editBetween[Item any](from, to []Item, offsetOf func(*Item) int64, same func(a, b *Item) bool) edit[Item] {
	var e edit[Item]
	for len(from) > 0 && (len(to) == 0 || offsetOf(&from[0]) < offsetOf(&to[0])) {
		from, e.dropped = from[1:], e.dropped+1
	}
	if len(from) > 0 && &from[0] == &to[0] {
		e.at = min(len(from), len(to))
	}
	for e.at < min(len(from), len(to)) && same(&from[e.at], &to[e.at]) {
		e.at++
	}
	from, to = from[e.at:], to[e.at:]
	for len(from) > 0 && len(to) > 0 && same(&from[len(from)-1], &to[len(to)-1]) {
		from, to = from[:len(from)-1], to[:len(to)-1]
	}
	e.replaced, e.added = len(from), to
	return e
}

func segmentEdit(from, to []segment) edit[segment] {
	return editBetween(from, to, func(s *segment) int64 { return s.baseOffset }, func(a, b *segment) bool {
		var left, right [segmentFields * fieldBytes]byte
		return bytes.Equal(a.append(left[:0]), b.append(right[:0]))
	})
}

func epochEdit(from, to Epochs) edit[codec.EpochStart] {
	return editBetween(from, to, func(e *codec.EpochStart) int64 { return e.Offset }, func(a, b *codec.EpochStart) bool { return *a == *b })
}

func (e *edit[Item]) isEmpty() bool { return e.dropped+e.replaced+len(e.added) == 0 }

// removed returns the items that e takes out of a list.
func (e *edit[Item]) removed(from []Item) []Item {
	return slices.Concat(from[:e.dropped], from[e.dropped+e.at:][:e.replaced])
}

func (e *edit[Item]) appendPlace(dst []byte) []byte {
	return appendFields(dst, int64(e.dropped), int64(e.at), int64(e.replaced))
}

// applyEdit reads an edit and applies it, in place.
func applyEdit[List ~[]Item, Item any](in *fields, list List, parseAdded func(*fields) List) List {
	dropped, at, replaced, count := in.next(), in.next(), in.next(), int64(len(list))
	added := parseAdded(in)
	if !in.Require(min(dropped, at, replaced) >= 0 && max(dropped, at, replaced) <= count && dropped+at+replaced <= count) {
		return nil
	}
	return slices.Replace(list[dropped:], int(at), int(at+replaced), added...)
}
