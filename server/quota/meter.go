package quota

import (
	"time"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/policy"
)

// Meter is one connection's part in a Ledger. Its methods are for any goroutine.
//
// Bytes are charged once they have passed. The connection's turn then comes when the
// account is paid up to that charge. Later charges of others do not put it back, so
// those that share an account take turns.
type Meter struct {
	ledger *Ledger

	policy   *policy.Policy
	caller   Caller
	closed   bool
	accounts [kinds]*account
	// turnAt is zero until the connection has used its account.
	turnAt [Rates]time.Time
}

// NewMeter returns a Meter with no limits. Close it when its connection ends.
func (l *Ledger) NewMeter() *Meter { return &Meter{ledger: l} }

// Bind applies the limits that a policy has for a caller. It reports whether a rate
// is among them. An error says that the caller has too many connections.
func (m *Meter) Bind(current *policy.Policy, caller Caller, now time.Time) (rated bool, err error) {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	return m.bind(current, caller, now)
}

// Refresh is Bind for a connection that waits. A refusal is left to its next Bind.
func (m *Meter) Refresh(current *policy.Policy, now time.Time) {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	if m.policy != nil && current.Revision() > m.policy.Revision() {
		_, _ = m.bind(current, m.caller, now)
	}
}

func (m *Meter) bind(current *policy.Policy, caller Caller, now time.Time) (rated bool, err error) {
	if l := m.ledger; !m.closed && (current != m.policy || caller != m.caller) {
		limits := limitsOf(current, caller)
		for kind, key := range limits {
			former := m.accounts[kind]
			if m.accounts[kind] = l.join(key); m.accounts[kind] != former && Kind(kind) < Rates {
				m.turnAt[kind] = time.Time{}
			}
			l.leave(former, now)
		}
		if seats := m.accounts[connections]; seats != nil && seats.meters > limits[connections].value {
			l.leave(seats, now)
			m.accounts[connections], m.policy = nil, nil
			l.stats.RefusedConnections++
			return false, errcode.Errorf(errcode.TimedOut, `user %q with client id %q has a quota of %d connections to this broker, and has them all; close some, or raise it with "echolog quota set"`,
				caller.User, caller.ClientID, limits[connections].value)
		}
		m.policy, m.caller = current, caller
	}
	return m.accounts[Produce] != nil || m.accounts[Consume] != nil, nil
}

// Close is final.
func (m *Meter) Close(now time.Time) {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	for _, a := range m.accounts {
		m.ledger.leave(a, now)
	}
	m.closed, m.accounts, m.turnAt = true, [kinds]*account{}, [Rates]time.Time{}
}

// Rate is in bytes per second, and 0 for no limit.
func (m *Meter) Rate(kind Kind) int64 {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	if a := m.accounts[kind]; a != nil {
		return a.key.value
	}
	return 0
}

// Enter puts a connection that has not used its account behind all that was charged
// to it, and returns that wait. For any other connection it returns 0.
func (m *Meter) Enter(kind Kind, now time.Time) time.Duration {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	if m.accounts[kind] == nil || !m.turnAt[kind].IsZero() {
		return 0
	}
	return m.queue(kind, now)
}

// Charge returns the wait for the connection's next turn.
func (m *Meter) Charge(kind Kind, bytes int, now time.Time) time.Duration {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	if m.accounts[kind] == nil || bytes == 0 {
		return 0
	}
	m.accounts[kind].charge(bytes, now)
	return m.queue(kind, now)
}

func (m *Meter) queue(kind Kind, now time.Time) time.Duration {
	before, wait := m.wait(kind, now), max(m.accounts[kind].paidAt.Sub(now), 0)
	m.turnAt[kind] = now.Add(wait)
	m.ledger.stats.Throttled[kind] += max(wait-before, 0)
	return wait
}

// Wait is the time until the connection's turn.
func (m *Meter) Wait(kind Kind, now time.Time) time.Duration {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	return m.wait(kind, now)
}

func (m *Meter) wait(kind Kind, now time.Time) time.Duration { return max(m.turnAt[kind].Sub(now), 0) }
