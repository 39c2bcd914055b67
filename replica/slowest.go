package replica

import "time"

// readerTime is how long a consumer that pauses is still expected back.
const readerTime = 30 * time.Second

// slowestReader follows the consumer that is furthest behind, with no need to tell consumers apart.
type slowestReader struct {
	nextOffset int64
	servedAt   time.Time
}

func (r *slowestReader) noteServed(baseOffset, nextOffset int64, now time.Time) {
	if baseOffset <= r.wantedOffset(now) {
		r.nextOffset, r.servedAt = nextOffset, now
	}
}

// wantedOffset is maxOffset if there is no consumer.
func (r *slowestReader) wantedOffset(now time.Time) int64 {
	if now.Sub(r.servedAt) > readerTime {
		return maxOffset
	}
	return r.nextOffset
}
