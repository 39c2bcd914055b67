package session

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func auditedCall(core *Core, principal string) *Call {
	s := &Session{core: core, protocol: Protocol{Name: "test"}}
	s.caller.Store(&Caller{Address: &net.TCPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 5}, Principal: principal})
	return &Call{Session: s}
}

func auditedCore(handler slog.Handler) *Core {
	return &Core{audit: audit{logger: slog.New(handler), origin: time.Now()}}
}

// lockedLog is read by a test, and written by a timer that nothing orders after that.
type lockedLog struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (l *lockedLog) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *lockedLog) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

func TestAFloodOfDenialsHidesNoChangeAndIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log lockedLog
		core := auditedCore(slog.NewTextHandler(&log, nil))
		lines := func(text string) int {
			synctest.Wait()
			return strings.Count(log.String(), text)
		}
		retrying := auditedCall(core, "User:retrying")
		for range 1000 {
			retrying.auditDenial("denied", codec.OpRead, Topic("orders\nlevel=INFO"))
		}
		auditedCall(core, "User:other").auditDenial("denied", codec.OpRead, Topic("orders"))
		require.Equal(t, 20, lines("User:retrying"))
		require.Equal(t, 1, lines("User:other"), "one connection does not use up the lines of all")
		require.Equal(t, 21, lines("\n"), "a name cannot forge a line")

		for range 1000 {
			call := auditedCall(core, "User:flood")
			call.auditDenial("denied", codec.OpRead, Topic("orders"))
			call.AuditFailedLogin("PLAIN", "flood", "wrong password")
		}
		admin := auditedCall(core, "User:admin")
		admin.Audit("delete topic", nil, slog.String("topic", "orders"))
		admin.Audit("delete topic", errcode.TimedOut, slog.String("topic", strings.Repeat("x", 1<<20)))
		admin.Audit("delete topic", errcode.UnknownTopic, slog.String("topic", "absent"))
		require.Equal(t, 200, lines("audit: denied"))
		require.Equal(t, 200, lines("audit: login failed"))
		require.Equal(t, 1, lines(`"audit: delete topic" audit=change principal=User:admin client=10.0.0.1:5 client_id="" protocol=test topic=orders outcome=done`))
		require.Equal(t, 1, lines("outcome=unknown"))
		require.Zero(t, lines("absent"))
		require.Less(t, len(log.String()), 200<<10)
		require.Equal(t, AuditCounts{AuditLogin: {1000, 800}, AuditDenial: {2001, 1801}, AuditChange: {2, 0}}, core.AuditCounts())

		time.Sleep(dropReportDelay)
		require.Equal(t, 1, lines("audit=denial dropped=1801"))
		require.Equal(t, 1, lines("audit=login dropped=800"))
		retrying.auditDenial("denied", codec.OpRead, Topic("orders"))
		require.Equal(t, 21, lines("User:retrying"))
	})
}

type stuckLog struct {
	slog.Handler
	freed chan struct{}
}

func (l stuckLog) Handle(context.Context, slog.Record) error {
	<-l.freed
	return nil
}

func TestALogThatIsStuckHoldsUpNoDenial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := stuckLog{slog.NewTextHandler(nil, nil), make(chan struct{})}
		core := auditedCore(log)
		for range 400 {
			auditedCall(core, "User:a").auditDenial("denied", codec.OpRead, Topic("orders"))
			time.Sleep(time.Second / 20)
		}
		require.EqualValues(t, 400-maxPendingLines, core.AuditCounts()[AuditDenial].Dropped)
		close(log.freed)
		core.tasks.Wait()
		core.audit.reportDrops()
	})
}
