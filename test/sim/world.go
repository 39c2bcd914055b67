package sim

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

// world is chance, the weather of the network, and the record of a run.
type world struct {
	random *rand.Rand
	logger *slog.Logger
	counts map[string]int
	// violation is the first broken promise that was seen while the run went on.
	violation error

	// Each rate is the chance of that fate for one message.
	lossRate, delayRate, flipRate float64
	// repeatRate is the chance that a request or a marker of a transaction comes once more, late.
	repeatRate float64
	// cutUntil has the routes that carry nothing. rejectUntil has those on which
	// a firewall refuses connections, as the machine of a dead process would.
	cutUntil, rejectUntil map[route]time.Time
}

// host is a machine on the network.
type host struct {
	offUntil time.Time
	listener *listener
}

// route is one direction between two hosts.
type route struct{ from, to *host }

// process is something that can be paused or killed. Its goroutines cannot, so
// both take effect where it touches the world: disk, network and ZooKeeper.
type process struct {
	host        *host
	life        context.Context
	kill        context.CancelFunc
	killed      bool
	pausedUntil time.Time
	sockets     []*socket
}

func newProcess(on *host) *process {
	life, cancel := context.WithCancel(context.Background())
	p := &process{host: on, life: life}
	p.kill = func() {
		p.killed = true
		cancel()
	}
	return p
}

// proceed waits out a pause, and reports whether the process still lives.
func (p *process) proceed() bool {
	for !p.killed && time.Now().Before(p.pausedUntil) {
		time.Sleep(time.Until(p.pausedUntil))
	}
	return !p.killed
}

// after runs work on a goroutine of p, once delay has passed.
func (p *process) after(delay time.Duration, work func()) {
	time.AfterFunc(delay, func() {
		if p.proceed() {
			work()
		}
	})
}

// every runs work in p again and again, until p is killed.
func (w *world) every(p *process, interval time.Duration, work func()) {
	p.after(w.upTo(interval), func() {
		for p.proceed() {
			work()
			time.Sleep(interval)
		}
	})
}

func (w *world) count(event string) { w.counts[event]++ }

func (w *world) require(err error) {
	if err != nil && w.violation == nil {
		w.logger.Error("violation", "error", err)
		w.violation = err
	}
}

func (w *world) chance(rate float64) bool { return rate > 0 && w.random.Float64() < rate }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func (w *world) within(limit time.Duration) time.Time { return time.Now().Add(w.upTo(limit)) }

func pick[Item any](w *world, items ...Item) Item { return items[w.random.IntN(len(items))] }

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}

// opensAt is when a route carries messages: now, or at the end of a cut.
func (w *world) opensAt(from, to *host) time.Time {
	return latest(time.Now(), w.cutUntil[route{from, to}], from.offUntil, to.offUntil)
}

func (w *world) isCut(from, to *host) bool { return w.opensAt(from, to).After(time.Now()) }

func (w *world) latency() time.Duration {
	delay := 100*time.Microsecond + w.upTo(2*time.Millisecond)
	if w.chance(w.delayRate) {
		delay += w.upTo(pick(w, 50*time.Millisecond, 50*time.Millisecond, 500*time.Millisecond, 5*time.Second))
	}
	return delay
}

// send delivers a message between a client and a broker: late, out of order, or never.
func (w *world) send(from, to *process, deliver func()) {
	if !from.killed && !w.chance(w.lossRate) {
		to.after(max(0, time.Until(from.pausedUntil))+w.latency(), deliver)
	}
}

// await waits for done, which it asks ten times a second, for at most limit.
// A violation ends the wait.
func (w *world) await(limit time.Duration, done func() bool) bool {
	for end := time.Now().Add(limit); time.Now().Before(end) && w.violation == nil; {
		if time.Sleep(100 * time.Millisecond); done() {
			return true
		}
	}
	return false
}
