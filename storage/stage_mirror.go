package storage

import (
	"math"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// StageMirrored is Stage for the batches of a mirror, which have their offsets and leave
// no gap. It takes them only at the log's end, and only if nobody else has written to the
// log. So a repeat is never stored, and a producer's first batch shuts the mirror out for good.
// It returns where the log will end. With no batches it only checks.
func (l *Log) StageMirrored(batches []byte, leaderEpoch int32) (endOffset int64, err error) {
	if endOffset, err = l.checkEpoch(leaderEpoch); err != nil {
		return codec.NoOffset, err
	}
	if l.mirroredEnd() != endOffset {
		return codec.NoOffset, errcode.Errorf(errcode.WrittenByOthers, "the partition ends at offset %d with records that no mirror copied", endOffset)
	}
	if len(batches) == 0 {
		return endOffset, nil
	}
	if from := codec.Batch(batches).BaseOffset(); from != endOffset || from >= maxOffset-codec.MaxMirrorOffsets {
		return codec.NoOffset, errcode.Errorf(errcode.OutOfOrderSequence, "an append begins at offset %d, and the partition ends at %d; go on from there", from, endOffset)
	}
	for b := range codec.Batches(batches) {
		b.Stamp(endOffset, leaderEpoch)
		l.staged.add(b)
		endOffset = b.NextOffset()
	}
	l.staged.copied = true
	return endOffset, nil
}

// mirroredEnd follows a mirror's last batch, and is 0 if the log remembers none.
func (l *Log) mirroredEnd() int64 {
	if i := l.staged.latestOf(codec.MirrorProducer); i >= 0 {
		return codec.Batch(l.staged.batches[i]).NextOffset()
	}
	p := l.producers.byID[codec.MirrorProducer]
	if p == nil || len(p.window) == 0 {
		return 0
	}
	last := p.latest()
	return last.baseOffset + int64((last.lastSequence-last.baseSequence)&math.MaxInt32) + 1
}
