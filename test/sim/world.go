package sim

import (
	"container/heap"
	"log/slog"
	"math/rand/v2"
	"time"
)

// world is simulated time, chance, and the network between processes.
type world struct {
	random *rand.Rand
	now    time.Time
	events eventQueue
	posted uint64
	logger *slog.Logger

	// lossRate, repeatRate and delayRate are the chances of each for one message.
	lossRate, repeatRate, delayRate float64
	// cutUntil has the links that carry nothing, each in one direction.
	cutUntil map[[2]*process]time.Time
}

// process is something that can be paused or killed.
type process struct {
	// life rises at each kill, which voids all that was due to the one before.
	life        int
	pausedUntil time.Time
}

type event struct {
	at    time.Time
	order uint64
	run   func()
}

type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q eventQueue) Less(i, j int) bool {
	return q[i].at.Before(q[j].at) || q[i].at.Equal(q[j].at) && q[i].order < q[j].order
}
func (q *eventQueue) Push(item any) { *q = append(*q, item.(event)) }
func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (w *world) clock() time.Time { return w.now }

func (w *world) chance(rate float64) bool { return w.random.Float64() < rate }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func pick[Item any](w *world, items ...Item) Item { return items[w.random.IntN(len(items))] }

// after runs work in p once delay has passed and p is not paused, unless p is killed first.
func (w *world) after(p *process, delay time.Duration, work func()) {
	life := p.life
	w.posted++
	heap.Push(&w.events, event{at: w.now.Add(delay), order: w.posted, run: func() {
		switch {
		case p.life != life:
		case w.now.Before(p.pausedUntil):
			w.after(p, p.pausedUntil.Sub(w.now)+w.upTo(5*time.Millisecond), work)
		default:
			work()
		}
	}})
}

// every runs work in p again and again, until p is killed.
func (w *world) every(p *process, interval time.Duration, work func()) {
	var repeat func()
	repeat = func() {
		w.after(p, interval, repeat)
		work()
	}
	w.after(p, w.upTo(interval), repeat)
}

// sendOnce delivers a message late, out of order, or never.
func (w *world) sendOnce(from, to *process, deliver func()) {
	delay := 100*time.Microsecond + w.upTo(2*time.Millisecond)
	if from != to {
		if w.now.Before(w.cutUntil[[2]*process{from, to}]) || w.chance(w.lossRate) {
			return
		}
		if w.chance(w.delayRate) {
			delay += w.upTo(pick(w, 50*time.Millisecond, 500*time.Millisecond, 5*time.Second))
		}
	}
	w.after(to, delay, deliver)
}

// send is sendOnce for a message that may also arrive twice.
func (w *world) send(from, to *process, deliver func()) {
	w.sendOnce(from, to, deliver)
	if w.chance(w.repeatRate) {
		w.after(from, w.upTo(time.Second), func() { w.sendOnce(from, to, deliver) })
	}
}

// runUntil runs events until done, which it asks ten times a second, or for limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now.Add(limit); w.now.Before(end); {
		next := w.now.Add(100 * time.Millisecond)
		for len(w.events) > 0 && !w.events[0].at.After(next) {
			due := heap.Pop(&w.events).(event)
			w.now = due.at
			due.run()
		}
		if w.now = next; done() {
			return true
		}
	}
	return false
}
