package cli_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMissingSeparatorIsReported(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	stderr := sh.run("a\t1\nb\t2\n", `produce events --key-separator \t`).Stderr
	require.Contains(t, stderr, "no line had the separator")
	require.Contains(t, stderr, `--key-separator $'\t'`)
	require.Contains(t, sh.run("a:1\nb\n", "produce events --key-separator : --transaction").Stderr, "1 line of 2 had no")
	require.NotContains(t, sh.run("a\t1\n", "produce events --key-separator", "\t").Stderr, "warning")
	require.Equal(t, 1, strings.Count(sh.run(numbered(0, 3000), "produce events --key-separator :").Stderr, "warning"))
}

func TestTextFilesLoseWhatEditorsAdd(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create prices")
	const saved = "\uFEFFapple,1\r\n\r\n \r\npear, 2 \r\n"
	sh.ok("produce prices --text --key-separator ,", sh.file("a.csv", saved), sh.file("b.csv", "\uFEFFfig,3"))
	require.Equal(t, "[apple][1]\n[pear][ 2 ]\n[fig][3]\n", sh.ok("consume prices --format [%k][%s]"))

	sh.refused(1, "UTF-16", "\xff\xfea\x00\n\x00", "produce prices --text")
	sh.refused(1, `\r alone`, "a,1\rb,2\r", "produce prices --text")
	require.Contains(t, sh.run(saved, "produce prices").Stderr, "--text drops them")
}

func TestJSONLinesAreKeyedByAField(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create orders")
	sh.feed("\uFEFF{\"user\": {\"id\": \"u1\"}}\r\n\r\n{\"user\":{\"id\":2}}\r\n", "produce orders --key-field user.id")
	sh.feed(`{"value":{"id": 3}}`+"\n"+`{"key":4,"value":null}`, "produce orders --json --key-field id")
	sh.feed(`{"key":{"a":1},"value":[1, 2]}`, "produce orders --json")
	stderr := sh.refused(1, `line 2 of stdin: the object has no field "id"`, `{"id":5}`+"\n"+`{"ID":6}`, "produce orders --key-field id")
	require.Contains(t, stderr, "up to and including line 1")
	require.Equal(t, `u1={"user": {"id": "u1"}}
2={"user":{"id":2}}
3={"id": 3}
4=
{"a":1}=[1, 2]
5={"id":5}
`, sh.ok("consume orders --format %k=%s"))
}

func TestAKeyIsFoundWhereverItWasPut(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events --partitions 4")
	var lines strings.Builder
	for i := range 300 {
		fmt.Fprintf(&lines, "user%d:%d\n", i%100, i)
	}
	sh.feed(lines.String()+":empty\nnull\n", "produce events --key-separator :")
	require.Equal(t, "1\n101\n201\n", sh.ok("consume events --key user1"))
	require.Equal(t, "1\n101\n", sh.ok("consume events --key user1 --count 2"))
	require.Equal(t, "empty\n", sh.ok("consume events --key="))

	other := "0"
	if sh.ok("consume events --key user1 --count 1 --format %p") == "0\n" {
		other = "1"
	}
	sh.feed("user1:stray\n", "produce events --key-separator : --partition", other)
	require.Contains(t, sh.ok("consume events --key user1"), "stray")
	require.Equal(t, "1\n101\n201\n", sh.ok("consume events --key user1 --key-partition"))
}

func TestAnyTimestampSurvivesACopy(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create source")
	var input, millis strings.Builder
	for _, at := range [][2]string{
		{"58054-04-25T00:00:00.000Z", "1769850000000000"}, // Microseconds, taken for milliseconds.
		{"292278994-08-17T07:12:55.807Z", "9223372036854775807"},
		{"1969-12-31T23:59:59.999Z", "-1"},
		{"0001-01-01T00:00:00.000Z", "-62135596800000"},
		{"-0001-12-31T00:00:00.000Z", "-62167305600000"},
	} {
		fmt.Fprintf(&input, `{"timestamp":%q}`+"\n", at[0])
		fmt.Fprintln(&millis, at[0], at[1])
	}
	sh.feed(input.String(), "produce source --json")
	sh.ok("topic create copy")
	sh.feed(sh.ok("consume source --json"), "produce copy --json")
	require.Equal(t, millis.String(), sh.ok("consume copy --format", "%d %T"))
	sh.refused(1, "RFC 3339", `{"timestamp":"292278995-01-01T00:00:00Z"}`, "produce copy --json")
}

func TestGroupResetSaysWhatItDoes(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed(numbered(0, 10), "produce events")
	sh.ok("consume events --group workers --count 6")

	require.Contains(t, sh.run("", "group reset wrokers --topic events --to 2 --dry-run").Stderr, "is new, and would be created")
	sh.refused(1, "unknown group", "", "group reset wrokers --topic events --shift 1")
	require.Contains(t, sh.run("", "group reset wrokers --topic events --to 2").Stderr, `group "wrokers" is new`)
	sh.ok("group delete wrokers")

	shifted := sh.run("", "group reset workers --topic events --shift -2")
	require.Regexp(t, `events +0 +6 +4\n`, shifted.Stdout)
	require.Empty(t, shifted.Stderr)
	require.Regexp(t, `events +0 +4 +0\n`, sh.ok("group reset workers --topic events --shift -9223372036854775808 --dry-run"))
	require.Regexp(t, `(?m)^workers +Empty +classic +0 +6 +events$`, sh.ok("group list"))
	require.Contains(t, sh.run("", "group reset workers --topic events --shift 100").Stderr, "the move stops at 10")

	sh.feed("last\n", "produce events")
	member := sh.start("consume events --group workers --follow --assignor range")
	require.Equal(t, "last\n", member.readLine())
	preview := sh.run("", "group reset workers --topic events --to start --dry-run")
	require.Zero(t, preview.ExitCode)
	require.Contains(t, preview.Stderr, "has 1 member")
	require.Contains(t, sh.ok("group list --json"), `"members": 1`)
	sh.ok("consume events --group workers") // The default fits a group that only knows range.
	sh.refused(1, "inconsistent", "", "consume events --group workers --assignor cooperative-sticky")
	member.signal(syscall.SIGTERM)
	member.requireExit(0)

	for _, line := range []string{
		`"group reset".* group=workers .*offsets="events/0 from 6 to 4"`, `"group deleted".* group=wrokers`,
		`"group rebalanced".* group=workers .*members=2 assignor=range`, `"refused a group member".* group=workers client_id=echolog-consume`,
	} {
		require.Regexp(t, line, sh.broker.Log())
	}
}
