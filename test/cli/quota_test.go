package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuotasAreSetListedObeyedAndRemoved(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create t")
	sh.ok("quota set --user ANONYMOUS --produce-rate 1MiB --connections 50")
	sh.ok("quota set --user ANONYMOUS --consume-rate 1MiB --connections 0")
	sh.ok("quota set --client-id <default> --connections 100")
	require.JSONEq(t, `[{"client_id":"<default>","connections":100},{"user":"ANONYMOUS","produce_rate":1048576,"consume_rate":1048576}]`, sh.ok("quota list --json"))
	require.Regexp(t, `ANONYMOUS +- +1(\.0)? ?MiB/s`, sh.ok("quota list"))

	lines := strings.Repeat(strings.Repeat("x", 999)+"\n", 2500)
	produced := sh.run(lines, "produce t")
	require.Contains(t, produced.Stderr, "slowed by a quota")
	consumed := sh.run("", "consume t")
	require.Contains(t, consumed.Stderr, "slowed by a quota")
	requireSameBytes(t, lines, consumed.Stdout)

	sh.ok("quota remove --user ANONYMOUS")
	require.NotContains(t, sh.run(lines, "produce t").Stderr, "quota")
	sh.refused(1, `there is no quota of user "ANONYMOUS"`, "", "quota remove --user ANONYMOUS")
	sh.refused(2, "produce-rate", "", "quota set --user alice")
	sh.refused(2, "client-id", "", "quota set --produce-rate 1MiB")
	sh.refused(2, "give bytes per second", "", "quota set --user alice --produce-rate fast")
}
