package rules

import "time"

const (
	// answersPerSecond keeps a paced copy's answers small, since live writes wait for the disk behind each.
	answersPerSecond = 32
	minPacedBytes    = 4 << 10
	// maxCreditBytes bounds the burst that follows a pause of the follower. It has room for the largest batches.
	maxCreditBytes = 32 << 20
)

// Pace spaces the answers to one follower that copies a log. The rate is for the backlog
// alone: each byte that producers write may be sent on top of it. So a copy gains on the log's
// end at that rate, however fast the log grows.
type Pace struct {
	// creditBytes falls below 0 with an answer, and the next one waits until it is back.
	creditBytes  float64
	at           time.Time
	writtenBytes int64
}

// Allow says how long the next answer must wait, or else how large it may be.
// writtenBytes counts what producers have written, from any origin.
func (p *Pace) Allow(now time.Time, rateBytes, writtenBytes int64) (wait time.Duration, maxBytes int64) {
	rate := float64(max(rateBytes, 1))
	step := max(rate/answersPerSecond, minPacedBytes)
	if !p.at.IsZero() {
		if p.creditBytes < step {
			p.creditBytes = min(step, p.creditBytes+rate*now.Sub(p.at).Seconds())
		}
		p.creditBytes = min(p.creditBytes+float64(writtenBytes-p.writtenBytes), maxCreditBytes)
	}
	p.at, p.writtenBytes = now, writtenBytes
	if p.creditBytes < 0 {
		return time.Duration(min(-p.creditBytes/rate, time.Hour.Seconds())*float64(time.Second)) + time.Microsecond, 0
	}
	return 0, int64(min(max(step, p.creditBytes), maxCreditBytes))
}

// Spend counts an answer.
func (p *Pace) Spend(sizeBytes int) { p.creditBytes -= float64(sizeBytes) }
