package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

// desk runs commands with a file of contexts of its own, and keeps all that they print.
type desk struct {
	shell
	*secured.Broker
	contexts string
	printed  *strings.Builder
}

func newDesk(t *testing.T) desk {
	t.Parallel()
	return desk{shell{t: t}, secured.NewBroker(t, "--log-level", "debug"), filepath.Join(t.TempDir(), "new", "contexts.yaml"), new(strings.Builder)}
}

// expect runs a line that may begin with variables, and returns all of its output.
func (d desk) expect(code int, stdin, format string, args ...any) string {
	d.t.Helper()
	words, variables := strings.Fields(fmt.Sprintf(format, args...)), []string{"ECHOLOG_CONTEXTS_FILE=" + d.contexts}
	for strings.HasPrefix(words[0], "ECHOLOG_") {
		variables, words = append(variables, words[0]), words[1:]
	}
	cmd, err := harness.Command(d.context(), words...)
	require.NoError(d.t, err)
	cmd.Env, cmd.Stdin = append(cmd.Env, variables...), strings.NewReader(stdin)
	output, _ := cmd.CombinedOutput()
	require.Equal(d.t, code, cmd.ProcessState.ExitCode(), "%s: %s", words, output)
	d.printed.Write(output)
	return string(output)
}

func TestUsersLogInFromTheCommandLineAndNoSecretShows(t *testing.T) {
	d := newDesk(t)
	reach := "-b " + d.TLSAddr + " --tls-ca " + d.CA
	admin := reach + " --user admin --password-file " + d.AdminPasswordFile
	d.expect(0, "first-s3cret\r\n", "user create alice --password-stdin %s", admin)
	require.Contains(t, d.expect(1, "x", "user create alice --password-stdin %s", admin), "already")
	require.Contains(t, d.expect(2, "", "user create bob %s", admin), "--password-stdin")
	require.Contains(t, d.expect(2, "", "user create bob typed-s3cret %s", admin), "never an argument")
	require.Contains(t, d.expect(1, "two-s3cret\nlines", "user create bob --password-stdin %s", admin), "more than one line")
	require.Contains(t, d.expect(0, "", "user list --json %s", admin), `"name": "alice"`)
	d.expect(0, "", "topic create orders %s", admin)
	d.expect(0, "", "acl allow --user alice --topic orders --operation write %s", admin)
	d.expect(0, "", "ECHOLOG_PASSWORD=%s acl allow --user alice --topic orders --operation read %s", secured.AdminPassword, reach)

	token := d.Issuer.Token("alice", time.Hour)
	cert, key := d.Certify("alice", time.Hour)
	for _, login := range []string{
		"--user alice", "--user alice --mechanism SCRAM-SHA-512", "--user alice --mechanism plain",
		"--token-file " + d.File("token", token+"\n"), "--tls-cert " + cert + " --tls-key " + key,
	} {
		d.expect(0, "one\n", "ECHOLOG_PASSWORD=first-s3cret produce orders %s %s", reach, login)
	}
	d.expect(0, "second-s3cret", "user password alice --password-stdin %s", admin)
	require.Contains(t, d.expect(1, "", "ECHOLOG_PASSWORD=first-s3cret topic list %s --user alice --timeout 0", reach), "password is wrong")
	require.Contains(t, d.expect(1, "", "ECHOLOG_PASSWORD=first-s3cret cluster status --wait-healthy %s --user alice --timeout 0", reach), "password is wrong")
	require.Contains(t, d.expect(1, "", "topic list %s", reach), "only those who log in")
	require.Contains(t, d.expect(1, "", "topic list -b %s --tls", d.TLSAddr), "trust the CA")
	require.Contains(t, d.expect(1, "", "topic list -b %s --tls", d.Addr()), "tls:// listener")
	require.Contains(t, d.expect(1, "", "ECHOLOG_PASSWORD=s3cret topic list -b %s --user alice --mechanism plain", d.Addr()), "turn TLS on")
	require.Contains(t, d.expect(2, "", "topic list %s --user alice", reach), "ECHOLOG_PASSWORD")

	follower := d.start("consume orders --follow --timeout 0 " + reach + " --user alice --password-file " + d.File("alice.txt", "second-s3cret"))
	line, err := follower.stdout.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "one\n", line)
	for _, pid := range []int{follower.cmd.Process.Pid, d.PID()} {
		arguments, err := harness.CommandOf(d.context(), "ps", "-ww", "-o", "args=", "-p", fmt.Sprint(pid)).Output()
		require.NoError(t, err)
		require.Contains(t, string(arguments), "password-file")
		d.printed.Write(arguments)
	}
	d.expect(0, "", "user delete alice %s", admin)
	require.Error(t, follower.cmd.Wait(), "a deleted user's consumer must give up")
	require.Contains(t, follower.stderr.String(), "authentication failed")

	page, err := harness.Get(t.Context(), "http://"+d.MetricsAddr()+"/metrics")
	require.NoError(t, err)
	for _, secret := range []string{"s3cret", token[len(token)-20:]} {
		require.NotContains(t, d.printed.String()+follower.stderr.String()+d.Log()+page, secret)
	}
}

func TestAContextSparesTheFlags(t *testing.T) {
	d := newDesk(t)
	here, err := os.Getwd()
	require.NoError(t, err)
	relative, err := filepath.Rel(here, d.AdminPasswordFile)
	require.NoError(t, err)
	d.expect(0, "", "context set prod -b %s --tls-ca %s", d.TLSAddr, d.CA)
	d.expect(0, "", "context set prod --user admin --password-file %s", relative)
	d.expect(0, "", "context set gone -b %s", harness.NewAddr(t))
	d.expect(2, "", "context set broken --tls-ca %s", d.AdminPasswordFile)
	d.expect(1, "", "context use broken")
	d.expect(0, "", "context use prod")
	d.expect(0, "hers", "user create alice --password-stdin")
	d.expect(0, "", "acl allow --user alice --topic orders --operation read")
	require.Regexp(t, `prod +yes +\S+ +yes +admin`, d.expect(0, "", "context list"))

	// Another user gets the address, and not the password.
	require.Contains(t, d.expect(2, "", "user list --user alice"), "has no password")
	require.Contains(t, d.expect(1, "", "ECHOLOG_USER=alice ECHOLOG_PASSWORD=hers user list"), "User:alice")
	d.expect(1, "", "ECHOLOG_CONTEXT=gone user list")
	d.expect(0, "", "context use gone")
	d.expect(0, "", "ECHOLOG_BROKERS=%s user list --context prod", harness.NewAddr(t))

	saved, err := os.ReadFile(d.contexts)
	require.NoError(t, err)
	require.Contains(t, string(saved), ": "+d.AdminPasswordFile)
	require.NotContains(t, string(saved)+d.printed.String(), secured.AdminPassword)
	d.expect(0, "", "context remove gone")
	require.NotContains(t, d.expect(0, "", "context list --json"), `"current": true`)
	require.NoError(t, os.WriteFile(d.contexts, []byte("\uFEFF"+strings.ReplaceAll(string(saved), "\n", "\r\n")), 0o600))
	d.expect(0, "", "user list --context prod")
	require.NoError(t, os.WriteFile(d.contexts, []byte("version: 2\nmore: 1\n"), 0o600))
	require.Contains(t, d.expect(1, "", "context list"), "upgrade echolog")
}
