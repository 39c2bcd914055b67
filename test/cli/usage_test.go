package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	sh := shell{t: t}
	// Nothing listens there, so a command that dialled first would exit with 1.
	nowhere := " --brokers " + harness.NewAddr(t)
	for command, cause := range map[string]string{
		"topic":                         "a command is missing",
		"topic crate":                   `unknown command "crate"`,
		"topic create":                  "NAME is missing",
		"topic create a b":              `unexpected argument "b"`,
		"topic create a --partitions 0": "from 1 up",
		"topic create a --set cleanup":  "KEY=VALUE",
		"topic create a --min-isr 1 --set min-isr=2": "set twice",
		"topic alter a":                                   "at least one of the flags",
		"topic trim a":                                    `"before" not set`,
		"topic recover a":                                 `"partition" not set`,
		"topic list --timeout 5":                          "with its unit",
		"topic list --\x1b[2J":                            `unknown flag: --\x1b[2J`,
		"produce":                                         "TOPIC is missing",
		"produce a --acks 2":                              "all, 1, 0",
		"produce a --compression brotli":                  "none, zstd",
		"produce a --key-separator=":                      "cannot be empty",
		"produce a --json --key-separator :":              "key-separator",
		"produce a --transaction --acks 1":                "needs --acks all",
		"produce a --transactional-id x":                  "need --transaction",
		"produce a --transaction --leader-epoch 1":        "leader-epoch",
		"produce a --transaction --transaction-timeout 0": "at least 1ms",
		"transaction abort":                               "ID is missing",
		"consume a --from yesterday":                      "RFC 3339",
		"consume a --count -1":                            "from 0 up",
		"consume a --group g --partition 0":               "partition",
		"group reset g --topic a":                         "[to shift] is required",
		"group reset g --topic a --to end --shift 1":      "shift",
		"consume a --key k --group g":                     "would commit",
		"consume a --key-partition":                       "needs --key",
		"consume a --assignor range":                      "needs --group",
		"consume a --format %x":                           "`%x` means nothing",
		"produce a --key-field=":                          "name a field",
		"group reset g --topic a --to 31/01/2026":         "RFC 3339",
	} {
		sh.refused(2, cause, "", command+nowhere)
	}
	sh.refused(2, "a command is missing", "", "")
	sh.refused(2, "unknown command", "", "frobnicate")
	sh.refused(2, "not HOST:PORT", "", "topic list --brokers 127.0.0.1")
	sh.refused(2, "unknown shell", "", "completion csh")
}

func TestNoBrokerAtTheAddress(t *testing.T) {
	t.Parallel()
	sh, address := shell{t: t}, harness.NewAddr(t)
	for _, command := range []string{"topic list", "produce a", "consume a", "group list", "transaction list", "cluster status", "cluster status --wait-healthy --timeout 300ms"} {
		require.Contains(t, sh.refused(1, "no broker", "", command, "--brokers", address), address)
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	sh := shell{t: t}
	require.Contains(t, sh.ok("--help"), "Examples:")
	require.Contains(t, sh.ok("help consume"), "further down the pipe")
	require.Regexp(t, `^echolog \S+ go`, sh.ok("version"))
	for _, name := range []string{"bash", "zsh", "fish", "powershell"} {
		require.Contains(t, sh.ok("completion", name), "__complete")
	}
}
