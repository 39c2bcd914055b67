package quota

import (
	"maps"
	"sync"
	"time"
)

const (
	// burst is how much unused time an account saves up.
	burst = time.Second
	// maxDebt keeps a tiny rate from overflowing a Duration.
	maxDebt = 24 * time.Hour
	// maxIdleAccounts bounds those that are kept for their debt, with no connection.
	maxIdleAccounts = 10_000
	sweepInterval   = time.Second
)

// Ledger has a broker's accounts. Its zero value is ready, and it is safe for concurrent use.
type Ledger struct {
	// mu guards the meters too. Only callers that have a quota take it for each request.
	mu       sync.Mutex
	accounts map[limit]*account
	idle     int
	sweptAt  time.Time
	stats    Stats
}

// account is the use of one limit. Another rate is another limit, so a change of quota forgives a debt.
type account struct {
	key    limit
	meters int64
	// paidAt is when the rate will have made up for all that was charged.
	paidAt time.Time
}

// Stats counts what quotas have done.
type Stats struct {
	// Throttled sums the waits of all connections.
	Throttled          [Rates]time.Duration
	RefusedConnections int64
}

// Stats may be called at any time.
func (l *Ledger) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stats
}

// join returns nil for no limit.
func (l *Ledger) join(key limit) *account {
	if key.value == 0 {
		return nil
	}
	if key.kind == connections {
		key.value = 0 // The count outlasts a change of its limit.
	}
	a := l.accounts[key]
	switch {
	case a == nil && l.accounts == nil:
		l.accounts = make(map[limit]*account)
		fallthrough
	case a == nil:
		a = &account{key: key}
		l.accounts[key] = a
	case a.meters == 0:
		l.idle--
	}
	a.meters++
	return a
}

// leave keeps what an account has used, so that a new connection does not begin afresh.
func (l *Ledger) leave(a *account, now time.Time) {
	if a == nil {
		return
	}
	if a.meters--; a.meters > 0 {
		return
	}
	if a.rested(now) || l.idle >= maxIdleAccounts {
		delete(l.accounts, a.key)
	} else {
		l.idle++
	}
	if now.Sub(l.sweptAt) >= sweepInterval {
		before := len(l.accounts)
		maps.DeleteFunc(l.accounts, func(_ limit, a *account) bool { return a.meters == 0 && a.rested(now) })
		l.idle, l.sweptAt = l.idle-(before-len(l.accounts)), now
	}
}

func (a *account) rested(now time.Time) bool { return now.Sub(a.paidAt) >= burst }

func (a *account) charge(bytes int, now time.Time) {
	if a.rested(now) {
		a.paidAt = now.Add(-burst)
	}
	owedSeconds := a.paidAt.Sub(now).Seconds() + float64(bytes)/float64(a.key.value)
	a.paidAt = now.Add(time.Duration(min(owedSeconds, maxDebt.Seconds()) * float64(time.Second)))
}
