// Package session is the core that serves clients. Every request of either
// protocol comes here with the Session of its connection, and this is the one place
// that decides who may ask what, how much, and at whose cost. The adapters in
// server/native and server/kafka only translate, and know no broker but through it.
//
//	adapter -> Session.Produce -----------> broker
//	adapter -> Session.NewCall -> Call.X -> broker, or a coordinator
//
// This package is not a public Go API.
package session

import (
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/quota"
	"github.com/echolog/echolog/server/transaction"
)

// Config describes a Core.
type Config struct {
	Broker       *broker.Broker
	Groups       *group.Coordinator
	Transactions *transaction.Coordinator
	// DecodedBytes bounds what the calls of all sessions hold once they are decoded.
	DecodedBytes int64
	// AutoCreateTopics lets a client create a topic by asking for its metadata.
	AutoCreateTopics bool
	TopicDefaults    settings.TopicDefaults
	// RequireAuth has the ACLs enforced, and denies everything to a caller that has not logged in.
	RequireAuth bool
	Login       LoginConfig
	Logger      *slog.Logger
}

// Core is what all sessions of a broker share.
type Core struct {
	config Config
	// tasks owns the goroutines of all sessions.
	tasks    sync.WaitGroup
	closed   atomic.Bool
	warnings warnings
	logins   logins
	mirrors  mirrors
	audit    audit
	quotas   quota.Ledger

	decoded *buffer.Budget
	// waitingBytes is the part of decoded that is held by fetch sessions, and by fetches which may wait.
	waitingBytes      atomic.Int64
	fetchSessionBytes atomic.Int64

	// These are semaphores, whose waiters are served in order. See inflation.go.
	inflationSlots, debtorsTurn chan struct{}

	panics, slowedBatches, polledFetches atomic.Int64
}

// NewCore returns a Core with no sessions.
func NewCore(config Config) *Core {
	c := &Core{
		config:         config,
		audit:          audit{logger: config.Logger, origin: time.Now()},
		decoded:        buffer.NewBudget(config.DecodedBytes),
		inflationSlots: make(chan struct{}, min(runtime.NumCPU(), maxInflations)),
		debtorsTurn:    make(chan struct{}, 1),
	}
	c.initLogins()
	return c
}

// Close refuses the batches that still wait to be checked, and waits for the
// sessions' goroutines. End their connections first.
func (c *Core) Close() {
	c.closed.Store(true)
	c.tasks.Wait()
	c.audit.reportDrops()
}

// Stats is a snapshot of a Core's gauges and counters.
type Stats struct {
	DecodedBytes int64
	Panics       int64
	// SlowedBatches counts the compressed batches of sessions in debt.
	SlowedBatches int64
	// PolledFetches counts those that were answered at once, for want of memory to wait in.
	PolledFetches int64
	Quotas        quota.Stats
}

// Stats may be called from any goroutine.
func (c *Core) Stats() Stats {
	return Stats{
		DecodedBytes: c.decoded.UsedBytes(), Panics: c.panics.Load(), Quotas: c.quotas.Stats(),
		SlowedBatches: c.slowedBatches.Load(), PolledFetches: c.polledFetches.Load(),
	}
}
