package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

// silenceTime is how long a ZooKeeper client waits before it gives a connection up.
const silenceTime = sessionTimeout * 2 / 3

var errDisconnected = fmt.Errorf("%w: the connection is lost", zkmeta.ErrUnavailable)

// store is the simulated ZooKeeper as one broker process reaches it. A single
// broker's store is local, like the file that it stands for.
type store struct {
	zooKeeper *zooKeeper
	process   *process
	local     bool
	// latest is nil until the first Open.
	latest *session
}

func (st *store) Open(ctx context.Context) (zkmeta.Session, error) {
	for ctx.Err() == nil && !st.process.killed {
		s := &session{store: st, watches: make(map[zkmeta.Watched]*watch)}
		s.life, s.end = context.WithCancel(st.process.life)
		if s.call(s.register) == nil {
			st.latest = s
			return s, nil
		}
		s.end()
	}
	return nil, errDisconnected
}

func (*store) String() string { return "the simulated ZooKeeper" }
func (*store) Close() error   { return nil }

// session has both the client's and the server's side.
type session struct {
	*store
	id             int64
	life           context.Context
	end            context.CancelFunc
	connectedSince time.Time
	watches        map[zkmeta.Watched]*watch

	heardAt time.Time
	expired bool
	// timedOut says that the session expired in the way that a lease foresees.
	timedOut bool
}

// A watch is due once its node has changed, and fires when the client hears of that.
type watch struct {
	fired chan struct{}
	due   bool
}

func (s *session) register() error {
	z := s.zooKeeper
	z.lastTransaction++
	s.id, z.sessions = z.lastTransaction, append(z.sessions, s)
	return nil
}

// ping stands for the client's heartbeats and for the server's search for dead sessions.
func (s *session) ping() {
	z, now := s.zooKeeper, time.Now()
	heard := s.life.Err() == nil && (s.local || now.After(s.process.pausedUntil) && !z.isCut(s.process.host, z.host))
	switch {
	case !s.local && !s.expired && now.Sub(s.heardAt) > sessionTimeout:
		s.timedOut = true
		z.expire(s)
	case heard:
		s.heardAt = now
	}
	switch answered := heard && (s.local || !z.isCut(z.host, s.process.host)); {
	case s.expired && (answered || s.life.Err() != nil):
		z.sessions = slices.DeleteFunc(z.sessions, func(other *session) bool { return other == s })
		s.end()
	case answered:
		s.reconnect()
	}
}

// reconnect fires every watch, as the real Session does: it cannot know what it missed.
func (s *session) reconnect() {
	if s.connectedSince.IsZero() {
		s.connectedSince = time.Now()
		for watched := range s.watches {
			s.fire(watched)
		}
	}
}

// call runs apply on the server. The request or the reply may be lost.
func (s *session) call(apply func() error) error {
	z := s.zooKeeper
	if !s.process.proceed() || s.life.Err() != nil || !s.travel(s.process.host, z.host) || z.killed {
		return errDisconnected
	}
	err := errDisconnected
	if !s.expired {
		s.heardAt, err = time.Now(), apply()
	}
	if !s.travel(z.host, s.process.host) || !s.process.proceed() {
		return errDisconnected
	}
	if s.expired {
		s.end()
	}
	if s.life.Err() != nil {
		return errDisconnected
	}
	s.reconnect()
	return err
}

// travel waits for one message, and reports whether it arrived.
func (s *session) travel(from, to *host) bool {
	z := s.zooKeeper
	if s.local {
		time.Sleep(z.upTo(time.Millisecond))
		return true
	}
	delay := time.Until(latest(z.opensAt(from, to), z.pausedUntil)) + z.latency()
	arrives := delay < silenceTime && !z.chance(z.lossRate)
	if arrives {
		time.Sleep(delay)
		return true
	}
	select {
	case <-time.After(min(delay, silenceTime)):
	case <-s.life.Done():
	}
	s.connectedSince = time.Time{}
	return false
}

func (s *session) notify(watched zkmeta.Watched) {
	w := s.watches[watched]
	if w == nil || w.due || s.expired {
		return
	}
	w.due = true
	go func() {
		if s.travel(s.zooKeeper.host, s.process.host) && s.process.proceed() && s.watches[watched] == w {
			s.fire(watched)
		}
	}()
}

func (s *session) fire(watched zkmeta.Watched) {
	close(s.watches[watched].fired)
	delete(s.watches, watched)
}

func (s *session) Watch(watched zkmeta.Watched) (fired <-chan struct{}, err error) {
	if w := s.watches[watched]; w != nil {
		return w.fired, nil
	}
	err = s.call(func() error {
		if s.watches[watched] == nil {
			s.watches[watched] = &watch{fired: make(chan struct{})}
		}
		fired = s.watches[watched].fired
		return nil
	})
	return fired, err
}

func (s *session) Get(path string) (node zkmeta.Entry, err error) {
	err = s.call(func() error {
		var exists bool
		if node, exists = s.zooKeeper.nodes[path]; !exists {
			return zkmeta.ErrNoNode
		}
		return nil
	})
	return node, err
}

func (s *session) Children(dir string) (names []string, err error) {
	err = s.call(func() error {
		if _, exists := s.zooKeeper.nodes[dir]; !exists {
			return zkmeta.ErrNoNode
		}
		names = s.zooKeeper.children(dir)
		return nil
	})
	return names, err
}

func (s *session) Commit(ops []tree.Op) error {
	return s.call(func() error { return s.zooKeeper.commit(s.id, ops) })
}

func (s *session) Sync() error { return s.call(func() error { return nil }) }

func (s *session) ID() int64                 { return s.id }
func (s *session) ConnectedSince() time.Time { return s.connectedSince }
func (s *session) Ended() <-chan struct{}    { return s.life.Done() }

func (s *session) Timeout() time.Duration {
	if s.local {
		return 0
	}
	return sessionTimeout
}

// Close tells the server if it can. Otherwise the session is left to expire.
func (s *session) Close() {
	if s.life.Err() == nil && !s.connectedSince.IsZero() {
		_ = s.call(func() error {
			s.zooKeeper.expire(s)
			return nil
		})
	}
	s.end()
}
