package session

import (
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// Clients retry, so each kind of warning is logged at most this often.
const warningInterval = 10 * time.Second

type warnings struct {
	mutex sync.Mutex
	// lastAt is keyed by constant messages, and so is bounded.
	lastAt map[string]time.Time
}

func (w *warnings) due(message string) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.lastAt[message]) < warningInterval {
		return false
	}
	if w.lastAt == nil {
		w.lastAt = make(map[string]time.Time)
	}
	w.lastAt[message] = time.Now()
	return true
}

// Warn logs a caller's mistake, unless one of its kind was just logged. message is a constant.
func (s *Session) Warn(message string, attributes ...any) {
	if s.core.warnings.due(message) {
		s.logger().Warn(message, attributes...)
	}
}

func (s *Session) logger() *slog.Logger {
	caller := s.Caller()
	return s.core.config.Logger.With("client", caller.Address.String(), "client_id", caller.ClientID,
		"principal", caller.Principal, "protocol", s.protocol.Name)
}

// Survive is deferred around code that serves the caller, so that a panic there
// costs this connection and not the broker.
func (s *Session) Survive() {
	if cause := recover(); cause != nil {
		s.Panicked(cause)
	}
}

// Panicked reports a recovered panic, and ends the connection. Call it from the
// deferred function, where the stack still shows the fault.
func (s *Session) Panicked(cause any) {
	s.VerifyBatches() // Those that the request had gathered would wait for ever.
	s.core.panics.Add(1)
	s.logger().Error("a request panicked, and its connection is closed; please report this bug", "panic", cause, "stack", string(debug.Stack()))
	s.conn.Close()
}
