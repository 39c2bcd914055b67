package replica

import "time"

// readerTime is how long a consumer that pauses is still expected back.
const readerTime = 30 * time.Second

// slowestReaders follows the consumers that are furthest behind. It needs no
// identities: a read that begins where another ended is taken for the same consumer's.
type slowestReaders [4]readerPosition

type readerPosition struct {
	nextOffset int64
	servedAt   time.Time
}

// wantedOffset is maxOffset once the consumer has left.
func (p readerPosition) wantedOffset(now time.Time) int64 {
	if now.Sub(p.servedAt) > readerTime {
		return maxOffset
	}
	return p.nextOffset
}

// noteServed reports whether the consumer is back well before a read ahead would be dropped.
func (r *slowestReaders) noteServed(baseOffset, nextOffset int64, now time.Time) (prompt bool) {
	furthest := &r[0]
	for i := range r {
		switch position := &r[i]; {
		case position.nextOffset == baseOffset:
			prompt, *position = now.Sub(position.servedAt) < tailTime/2, readerPosition{nextOffset, now}
			return prompt
		case position.wantedOffset(now) > furthest.wantedOffset(now):
			furthest = position
		}
	}
	if nextOffset < furthest.wantedOffset(now) {
		*furthest = readerPosition{nextOffset, now}
	}
	return false
}

// wantedOffset is maxOffset if there is no consumer.
func (r *slowestReaders) wantedOffset(now time.Time) int64 {
	lowest := int64(maxOffset)
	for _, position := range r {
		lowest = min(lowest, position.wantedOffset(now))
	}
	return lowest
}
