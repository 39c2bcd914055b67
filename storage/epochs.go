package storage

import (
	"slices"
	"sort"

	"github.com/echolog/echolog/codec"
)

// Epochs is a log's history of leader epochs, rising in both epoch and offset.
// Its entries never change, and only a log's tail may have room to grow in place.
type Epochs []codec.EpochStart

const epochFields = 2

// At returns the epoch in which an offset was written: NoEpoch below the
// history, and the last epoch above it.
func (e Epochs) At(offset int64) int32 { return e.before(offset + 1).last() }

// End returns the largest epoch that is at most the given one, and the offset
// at which it ends. If there is none, it returns NoEpoch and the first known
// offset, or logEnd for an empty history.
func (e Epochs) End(epoch int32, logEnd int64) (found int32, endOffset int64) {
	next := sort.Search(len(e), func(i int) bool { return e[i].Epoch > epoch })
	if next == len(e) {
		return e.last(), logEnd
	}
	return e[:next].last(), e[next].Offset
}

func (e Epochs) last() int32 {
	if len(e) == 0 {
		return codec.NoEpoch
	}
	return e[len(e)-1].Epoch
}

// before returns the epochs that began below an offset.
func (e Epochs) before(offset int64) Epochs {
	return slices.Clip(e[:sort.Search(len(e), func(i int) bool { return e[i].Offset >= offset })])
}

// since drops the epochs that ended before the record that precedes firstOffset.
func (e Epochs) since(firstOffset int64) Epochs {
	return e[max(0, len(e.before(firstOffset))-1):]
}

// with returns the history after one more batch.
func (e Epochs) with(b codec.Batch) Epochs {
	return e.withStart(codec.EpochStart{Epoch: b.LeaderEpoch(), Offset: b.BaseOffset()})
}

func (e Epochs) withStart(start codec.EpochStart) Epochs {
	if start.Epoch <= e.last() {
		return e
	}
	return append(slices.Clip(e), start)
}

func (e Epochs) append(dst []byte) []byte {
	dst = appendFields(dst, int64(len(e)))
	for _, start := range e {
		dst = appendFields(dst, int64(start.Epoch), start.Offset)
	}
	return dst
}

func parseEpochs(in *fields) Epochs {
	var e Epochs
	for range in.count(epochFields) {
		e = append(e, codec.EpochStart{Epoch: int32(in.next()), Offset: in.next()})
	}
	in.Require(e.rising())
	return slices.Clip(e)
}

func (e Epochs) rising() bool {
	for i, start := range e {
		if start.Epoch <= e[:i].last() || i > 0 && start.Offset <= e[i-1].Offset {
			return false
		}
	}
	return true
}
