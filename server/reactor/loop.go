package reactor

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"
)

// loop is one event loop and the state that only its goroutine touches.
type loop struct {
	reactor *Reactor
	engine  *gnet.Client

	// Other goroutines leave work in these, and wake.
	finished  finishedStack
	sweepDue  atomic.Bool
	taskMutex sync.Mutex
	tasks     []func() // at most a few for each connection

	// waker is a socket whose other end the loop polls. Unlike gnet's own tasks,
	// it allocates nothing and takes its turn with the connections.
	waker       *os.File
	wakePending atomic.Bool

	// awaitsBudget says that a connection here waits for the shared budget.
	awaitsBudget atomic.Bool
	inFlight     atomic.Int64

	conns map[*Conn]struct{}
	// touched connections have replies to write or may have to close.
	touched []*Conn
	// waiting connections are to be read again at the next turn, oldest first.
	waiting, spareWaiting []*Conn
	// freed says that connections on other loops may now fit the budget.
	freed bool
	// now is read once for each event.
	now time.Time

	readScratch  []byte
	writeScratch []byte
	pieces       [][]byte
	// These are nil until the loop has read a connection over TLS.
	sealedScratch, plainScratch []byte
}

var wakeByte = []byte{0}

// wake makes the loop take a turn. Calls before that turn begins cost nothing.
func (l *loop) wake() {
	if !l.wakePending.Load() && l.wakePending.CompareAndSwap(false, true) {
		_, _ = l.waker.Write(wakeByte) // Fails only once the loop has stopped.
	}
}

// post runs task on the loop, after the requests finished so far are collected.
func (l *loop) post(task func()) {
	l.taskMutex.Lock()
	l.tasks = append(l.tasks, task)
	l.taskMutex.Unlock()
	l.wake()
}

// turn follows a wake-up.
func (l *loop) turn() {
	l.wakePending.Store(false)
	l.collect(nil)
	if l.sweepDue.Swap(false) {
		for c := range l.conns {
			c.checkDeadlines()
		}
	}
	// Replies go first: they free the budget that waiting connections need.
	l.progressTouched()
	l.resumeWaiting()
}

func (l *loop) collect(leave *Request) {
	l.taskMutex.Lock()
	tasks := l.tasks
	l.tasks = nil
	l.taskMutex.Unlock()
	for r := l.finished.takeAll(leave); r != nil; {
		next := r.nextFinished
		r.Conn.collect(r)
		r = next
	}
	for _, task := range tasks {
		task()
	}
}

func (l *loop) touch(c *Conn) {
	if !c.touched {
		c.touched = true
		l.touched = append(l.touched, c)
	}
}

func (l *loop) progressTouched() {
	for i := 0; i < len(l.touched); i++ {
		c := l.touched[i]
		l.touched[i], c.touched = nil, false
		c.progress()
	}
	l.touched = l.touched[:0]
}

func (l *loop) wait(c *Conn) {
	if !c.waiting {
		c.waiting = true
		l.waiting = append(l.waiting, c)
	}
}

// resumeWaiting reads each waiting connection once. Those that got nowhere keep
// their order, ahead of those that were served.
func (l *loop) resumeWaiting() {
	due := l.waiting
	l.waiting = l.spareWaiting[:0]
	served, awaitsBudget := due[:0], false
	for _, c := range due {
		if c.resume() {
			served = append(served, c)
		} else {
			l.waiting = append(l.waiting, c)
		}
		awaitsBudget = awaitsBudget || c.in.claim.place != nil
	}
	for _, c := range served {
		c.waiting = false
		if c.wantsTurn() {
			l.wait(c)
		}
	}
	clear(due)
	l.spareWaiting = due
	l.awaitsBudget.Store(awaitsBudget)
}

// endEvent is the last step of every event.
func (l *loop) endEvent() {
	l.progressTouched()
	if l.freed {
		l.freed = false
		l.reactor.wakeThoseAwaitingBudget()
	}
}

func (r *Reactor) wakeThoseAwaitingBudget() {
	for _, l := range r.loops {
		if l.awaitsBudget.Load() {
			l.wake()
		}
	}
}
