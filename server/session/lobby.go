package session

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/echolog/echolog/server/login"
)

// loginTimeout is how long a connection may take to log in.
const loginTimeout = 10 * time.Second

// lobby bounds the connections that have yet to log in, in number and in time. When it is full a newcomer
// still gets in, and the oldest of the longer line goes. So suspects cannot take the half that is the others'.
type lobby struct {
	capacity int
	suspects *login.Suspects
	ended    func(Ending)

	mutex  sync.Mutex
	places map[Conn]*place
	// The lines hold Conns, oldest first.
	ordinary, suspected list.List
}

type place struct {
	line    *list.List
	element *list.Element
	timeout *time.Timer
	unwatch func() bool
}

// enter does nothing for a connection that is there already.
func (l *lobby) enter(conn Conn) {
	line := &l.ordinary
	if l.suspects.Has(conn.RemoteAddr()) {
		line = &l.suspected
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.places[conn] != nil {
		return
	}
	if len(l.places) >= l.capacity {
		longer := &l.suspected
		if l.ordinary.Len() > longer.Len() {
			longer = &l.ordinary
		}
		l.expel(longer.Front().Value.(Conn), EndedCrowded)
	}
	l.places[conn] = &place{
		line: line, element: line.PushBack(conn),
		timeout: time.AfterFunc(loginTimeout, func() {
			l.mutex.Lock()
			defer l.mutex.Unlock()
			l.expel(conn, EndedLate)
		}),
		unwatch: context.AfterFunc(conn.Context(), func() { l.leave(conn) }),
	}
}

func (l *lobby) leave(conn Conn) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.remove(conn)
}

func (l *lobby) remove(conn Conn) (was bool) {
	p := l.places[conn]
	if p == nil {
		return false
	}
	p.timeout.Stop()
	p.unwatch()
	p.line.Remove(p.element)
	delete(l.places, conn)
	return true
}

// expel counts as a failure, so a flood that says nothing is soon a suspect too.
func (l *lobby) expel(conn Conn, why Ending) {
	if l.remove(conn) {
		l.suspects.Blame(conn.RemoteAddr())
		l.ended(why)
		conn.Close()
	}
}

func (l *lobby) size() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return int64(len(l.places))
}
