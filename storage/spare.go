package storage

import (
	"errors"
	"fmt"
	"time"
)

// A busy log writes its new segments over the files of those that it has trimmed. A disk
// takes that up to twice as fast as new blocks, and nothing has to be freed or allocated.
//
// The batches left in such a file lie below the log's start, so recovery takes them for
// a torn tail. That holds within an era, since only a new one can lower the offsets.
const (
	// A log is busy if it has filled a segment in spareTime. A spare is kept no longer.
	spareTime = time.Minute
	// Trims come with ticks, so a log keeps one more spare for each roll in recentRollTime.
	recentRollTime = 2 * time.Second
	maxSpares      = 4
	// No spare is kept unless this part of the volume is free.
	spareRoomDivisor = 5
)

// spare is the file of a trimmed segment. Its name is that of a draft, which a start removes.
type spare struct {
	name                  string
	sizeBytes, keptMillis int64
}

// takeOverTrimmed gets the segments whose files are about to be removed. It keeps
// some as spares, and leaves the other large ones to the sweeper.
func (l *Log) takeOverTrimmed(trimmed []segment) {
	nowMillis := l.now().UnixMilli()
	for i := range trimmed {
		s := &trimmed[i]
		kept := s.sizeBytes >= l.settings.SegmentBytes/2 && l.surveyOf(s) == nil && len(l.spares) < l.wantedSpares(nowMillis) && l.roomForSpares()
		if !kept && s.sizeBytes < minSweptBytes {
			continue
		}
		name := fmt.Sprintf("spare-%d%s", s.number, draftSuffix)
		switch err := l.fs.Rename(l.pathOf(s.name()), l.pathOf(name)); {
		case err != nil:
		case kept:
			l.spares = append(l.spares, spare{name, s.sizeBytes, nowMillis})
		default:
			l.removeSoon(name, s.sizeBytes)
		}
	}
}

func (l *Log) wantedSpares(nowMillis int64) int {
	closed := l.currentManifest().closed
	last := len(closed) - 1
	if last < 0 || elapsed(spareTime, closed[last].firstWriteMillis, closed[last].lastWriteMillis) || elapsed(recentRollTime, l.active.lastWriteMillis, nowMillis) {
		return 0
	}
	wanted := 1
	for ; wanted < maxSpares && last >= 0 && !elapsed(recentRollTime, closed[last].lastWriteMillis, nowMillis); last-- {
		wanted++
	}
	return wanted
}

func (l *Log) roomForSpares() bool {
	freeBytes, totalBytes, err := l.fs.Space(l.path)
	return err == nil && freeBytes > totalBytes/spareRoomDivisor
}

// useSpare gives a spare, if there is one, the name of a new segment, and returns its size.
func (l *Log) useSpare(s *segment) (sizeBytes int64) {
	if len(l.spares) == 0 || l.fs.Rename(l.pathOf(l.spares[0].name), l.pathOf(s.name())) != nil {
		return 0
	}
	sizeBytes, l.spares = l.spares[0].sizeBytes, l.spares[1:]
	return sizeBytes
}

// expireSpares also cuts off what the active segment still has of one.
func (l *Log) expireSpares(nowMillis int64) error {
	expired := func(sinceMillis int64) bool { return elapsed(spareTime, sinceMillis, nowMillis) || !l.roomForSpares() }
	if len(l.spares) > 0 && expired(l.spares[0].keptMillis) {
		for _, s := range l.spares {
			l.removeSoon(s.name, s.sizeBytes)
		}
		l.spares = nil
	}
	if l.allocatedBytes > max(l.paddedBytes, l.active.sizeBytes) && expired(l.active.firstWriteMillis) {
		return l.cutToSize()
	}
	return nil
}

// dropSpares forgets them even if it cannot remove them.
func (l *Log) dropSpares() (err error) {
	for _, s := range l.spares {
		err = errors.Join(err, l.remove(s.name))
	}
	l.spares = nil
	return withCode(err)
}
