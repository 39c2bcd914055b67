package session

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// AuditKind is a class of audit lines. Each has a rate of its own, so a flood of one hides none of another.
type AuditKind int

// AuditPolicy is for changes of users, ACLs and quotas, and AuditChange for all other changes.
const (
	AuditLogin AuditKind = iota
	AuditDenial
	AuditChange
	AuditPolicy
	AuditKinds
)

func (k AuditKind) String() string { return [...]string{"login", "denial", "change", "policy"}[k] }

// lineRate allows a burst of lines at once, and then one in each interval.
type lineRate struct {
	burst    int64
	interval time.Duration
}

var (
	auditRates = [AuditKinds]lineRate{
		AuditLogin:  {200, time.Second / 20},
		AuditDenial: {200, time.Second / 20},
		AuditChange: {5_000, time.Second / 200},
		AuditPolicy: {50_000, time.Second / 1000},
	}
	// sessionDenialRate keeps one client that retries from using up the lines of all.
	sessionDenialRate = lineRate{20, time.Second}
)

const (
	// maxPendingLines bounds the lines of one kind that wait for a slow log.
	maxPendingLines = 256
	// maxAttributeBytes fits a request that sets every config of a topic.
	maxAttributeBytes = 4 << 10
	// dropReportDelay is how soon a line says how many were dropped.
	dropReportDelay = 10 * time.Second
)

// lineLimiter has the time at which the lines so far are paid for.
type lineLimiter struct{ paidAt atomic.Int64 }

func (l *lineLimiter) allow(rate lineRate, now time.Duration) bool {
	for {
		paidAt := l.paidAt.Load()
		next := max(paidAt, int64(now)) + int64(rate.interval)
		if next-int64(now) > rate.burst*int64(rate.interval) {
			return false
		}
		if l.paidAt.CompareAndSwap(paidAt, next) {
			return true
		}
	}
}

// audit is the lines that say who was turned away, and who changed what.
type audit struct {
	logger *slog.Logger
	origin time.Time
	kinds  [AuditKinds]struct {
		limiter                              lineLimiter
		events, dropped, unreported, pending atomic.Int64
	}

	mutex sync.Mutex
	// report is nil unless a report of drops is due.
	report *time.Timer
}

// AuditCounts are by AuditKind. Events include those whose line was dropped.
type AuditCounts [AuditKinds]struct{ Events, Dropped int64 }

// AuditCounts may be called from any goroutine.
func (c *Core) AuditCounts() (counts AuditCounts) {
	for kind := range counts {
		counts[kind].Events, counts[kind].Dropped = c.audit.kinds[kind].events.Load(), c.audit.kinds[kind].dropped.Load()
	}
	return counts
}

// admit counts an event, and reports whether it gets a line. It gets none unless wanted.
func (a *audit) admit(kind AuditKind, wanted bool) bool {
	k := &a.kinds[kind]
	k.events.Add(1)
	if wanted && k.pending.Load() < maxPendingLines && k.limiter.allow(auditRates[kind], time.Since(a.origin)) {
		return true
	}
	k.dropped.Add(1)
	if k.unreported.Add(1) == 1 {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.report == nil {
			a.report = time.AfterFunc(dropReportDelay, a.reportDrops)
		}
	}
	return false
}

func (a *audit) reportDrops() {
	a.mutex.Lock()
	if a.report != nil {
		a.report.Stop()
		a.report = nil
	}
	a.mutex.Unlock()
	for kind := range AuditKinds {
		if count := a.kinds[kind].unreported.Swap(0); count > 0 {
			a.logger.Warn("audit: lines were dropped", "audit", kind.String(), "dropped", count)
		}
	}
}

func (s *Session) auditLine(kind AuditKind, level slog.Level, caller Caller, what string, attributes []slog.Attr) {
	s.core.audit.logger.LogAttrs(context.Background(), level, "audit: "+what, append([]slog.Attr{
		slog.String("audit", kind.String()), slog.String("principal", caller.Principal), slog.String("client", caller.Address.String()),
		slog.String("client_id", caller.ClientID), slog.String("protocol", s.protocol.Name),
	}, attributes...)...)
}

// auditAside writes from a goroutine, since its caller may be an event loop.
func (s *Session) auditAside(kind AuditKind, what string, attributes ...slog.Attr) {
	caller, pending := s.Caller(), &s.core.audit.kinds[kind].pending
	pending.Add(1)
	s.Go(func() {
		defer pending.Add(-1)
		s.auditLine(kind, slog.LevelWarn, caller, what, attributes)
	})
}

// AuditFailedLogin does not block. user is the name that the caller claimed, if any. reason must hold no secret.
func (s *Session) AuditFailedLogin(mechanism, user, reason string) {
	if s.core.audit.admit(AuditLogin, true) {
		s.auditAside(AuditLogin, "login failed", slog.String("mechanism", clip(mechanism)), slog.String("user", clip(user)), slog.String("reason", clip(reason)))
	}
}

func (s *Session) auditDenial(what string, operation codec.Operation, resource codec.Resource) {
	if a := &s.core.audit; a.admit(AuditDenial, s.denials.allow(sessionDenialRate, time.Since(a.origin))) {
		s.auditAside(AuditDenial, what, slog.String("operation", operation.String()), slog.String("resource_type", resource.Type.String()), slog.String("name", clip(resource.Name)))
	}
}

// clip bounds a caller's text, and copies it, as it may lie in the request's frame.
func clip(text string) string { return strings.Clone(text[:min(len(text), maxClientIDBytes)]) }

// Audit records who asked for an administrative change. action is a constant, such as "delete topic". A
// change that was refused gets no line, but one whose error leaves open whether it was made does.
func (c *Call) Audit(action string, outcome error, attributes ...slog.Attr) {
	c.auditChange(AuditChange, action, outcome, attributes...)
}

func (c *Call) auditChange(kind AuditKind, action string, outcome error, attributes ...slog.Attr) {
	switch code := errcode.Of(outcome); {
	case code == errcode.OK:
		attributes = append(attributes, slog.String("outcome", "done"))
	case code == errcode.Internal || code.Retriable():
		attributes = append(attributes, slog.String("outcome", "unknown"), slog.String("error", code.Error()))
	default:
		return
	}
	if c.core.audit.admit(kind, true) {
		for i, attribute := range attributes { // With an unknown outcome, nobody may have checked the caller's text.
			if text := attribute.Value.String(); len(text) > maxAttributeBytes {
				attributes[i].Value = slog.StringValue(text[:maxAttributeBytes])
			}
		}
		c.auditLine(kind, slog.LevelInfo, c.Caller(), action, attributes)
	}
}

// asJSON is for the details of a change, which must hold no secret.
func asJSON[Details any](key string, details Details) slog.Attr {
	return slog.String(key, string(codec.AppendJSON(nil, details)))
}
