package zkmeta

import (
	"math"
	"sync/atomic"
	"time"
)

// lease is how long the broker may trust that its session lives. A client that
// is cut off is never told of expiry, so it must count for itself.
type lease struct {
	origin time.Time    // for the monotonic clock
	until  atomic.Int64 // nanoseconds after origin
}

const forever = math.MaxInt64

func (l *lease) held() bool {
	until := l.until.Load()
	return until == forever || int64(time.Since(l.origin)) < until
}

// renew follows a round trip. The server heard of the session after sent, so
// keeps it a whole timeout from then; a third is left as a margin for clocks
// and for an ensemble's followers, which pass the word on late.
func (l *lease) renew(sent time.Time, sessionTimeout time.Duration) {
	if sessionTimeout == 0 {
		l.until.Store(forever)
		return
	}
	l.until.Store(int64(sent.Sub(l.origin) + sessionTimeout*2/3))
}

func (l *lease) drop() { l.until.Store(0) }

// keep renews the lease until the session ends. confirm is the round trip.
func (l *lease) keep(s Session, confirm func() error) {
	ticker := time.NewTicker(s.Timeout() / 6)
	defer ticker.Stop()
	for {
		select {
		case <-s.Ended():
			l.drop()
			return
		case <-ticker.C:
			if sent := time.Now(); confirm() == nil {
				l.renew(sent, s.Timeout())
			}
		}
	}
}
