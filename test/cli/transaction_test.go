package cli_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// openTransaction starts a produce to "t" whose one line is in the log, after what is there.
func (s shell) openTransaction(line, flags string, more ...string) *job {
	s.t.Helper()
	before := s.ok("consume t --uncommitted")
	producing := s.start("produce t --transaction "+flags, more...)
	producing.write(line)
	s.await(before+line, "consume t --uncommitted")
	return producing
}

// requireOnly requires that no transaction stays open in "t", and what it then holds.
func (s shell) requireOnly(want string) {
	s.t.Helper()
	s.feed("last\n", "produce t")
	s.await(want+"last\n", "consume t")
}

func TestProduceInATransactionStoresAllOrNothing(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create t")
	sh.ok("produce t --transaction")
	lines := numbered(0, 100_000)
	require.Contains(t, sh.run(lines, "produce t --transaction").Stderr, "committed 100000 records")
	requireSameBytes(t, lines, sh.ok("consume t"))

	good := strings.Repeat(`{"value":"torn"}`+"\n", 100_000)
	stderr := sh.refused(1, "line 1 of stdin: malformed JSON", "oops\n", "produce t --transaction --json", sh.file("good", good), "-")
	require.Contains(t, stderr, "no line is stored")
	sh.requireOnly(lines)
}

func TestASignalAbortsAProduceInATransaction(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create t")
	producing := sh.openTransaction("interrupted\n", "")
	producing.signal(syscall.SIGINT)
	require.NoError(t, producing.stdin.Close()) // Ctrl-C ends the whole pipeline.
	require.Contains(t, producing.requireExit(1), "no line is stored")
	sh.requireOnly("")
}

func TestAKilledOrSlowProduceLeavesNothing(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create t")
	killed := sh.openTransaction("killed\n", "--transactional-id nightly --transaction-timeout 10m")
	killed.signal(syscall.SIGKILL)
	killed.requireExit(-1)
	sh.feed("again\n", "produce t --transaction --transactional-id nightly")
	require.Equal(t, "again\n", sh.ok("consume t"))

	killed = sh.openTransaction("killed\n", "--transaction-timeout 3s")
	killed.signal(syscall.SIGKILL)
	stderr := sh.openTransaction("slow\n", "--transaction-timeout 3s").requireExit(1)
	require.Contains(t, stderr, "raise --transaction-timeout")
	require.Contains(t, stderr, "no line is stored")
	sh.requireOnly("again\n")
}

func TestAnOperatorFindsAndAbortsATransaction(t *testing.T) {
	const id = `night "shift" ../1`
	type transaction struct {
		ID, State  string
		OpenMillis int64 `json:"open_ms"`
		Partitions []struct{ Topic string }
	}
	sh := newShell(t)
	require.JSONEq(t, "[]", sh.ok("transaction list --json"))
	sh.ok("topic create t")
	sh.feed("before\n", "produce t")
	producing := sh.openTransaction("open\n", "--transactional-id", id)
	sh.feed("after\n", "produce t")

	require.Equal(t, "before\n", sh.ok("consume t"))
	require.Equal(t, "after\n", sh.ok("consume t --uncommitted --from -1"))
	require.Equal(t, "before\nopen\nafter\n", sh.ok("consume t --uncommitted --group auditors"))
	require.Contains(t, sh.ok("topic describe t"), "readers stop at the stable offset, 1,")
	require.Regexp(t, `\.\./1 +Ongoing`, sh.ok("transaction list"))
	require.Regexp(t, `PARTITION\nt +0`, sh.ok("transaction describe", id))
	open := parseJSON[transaction](t, sh.ok("transaction describe --json", id))
	require.Equal(t, []string{id, "Ongoing", "t"}, []string{open.ID, open.State, open.Partitions[0].Topic})
	require.GreaterOrEqual(t, open.OpenMillis, int64(0))

	sh.ok("transaction abort", id)
	sh.await("before\nafter\n", "consume t")
	require.NotContains(t, sh.ok("topic describe t"), "stable offset")
	awaitLogged(t, sh.broker, "aborted a transaction.*cause=operator")
	require.NoError(t, producing.stdin.Close())
	require.Contains(t, producing.requireExit(1), "an operator aborted it")

	zombie := sh.openTransaction("zombie\n", "--transactional-id", id)
	sh.feed("committed\n", "produce t --transaction --transactional-id", id)
	require.NoError(t, zombie.stdin.Close())
	require.Contains(t, zombie.requireExit(1), "the producer is fenced")
	sh.refused(1, "no open transaction", "", "transaction abort", id)
	sh.refused(1, "unknown transactional id", "", "transaction describe nobody")
	sh.refused(1, "unknown transactional id", "", "transaction abort nobody")
	sh.refused(1, "printable", "", "transaction describe", "\x1b[2J")

	dump := shell{t: t}.ok("log dump --topic t --records", sh.broker.DataDir())
	require.Regexp(t, `(?s)transactional\n.*marker=abort number=\d+ first=1\n.*marker=commit`, dump)
	require.Equal(t, 5, strings.Count(dump, "value="))
}
