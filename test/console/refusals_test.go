package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestAnotherSiteCanNeitherReadNorDriveNorFrameIt(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	address, _ := startConsole(t, broker.Addr())
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><h1>Other</h1>")
	}))
	defer other.Close()
	b := newWindow(t, other.URL)
	require.NoError(t, b.page.Navigate(other.URL))
	b.see("h1", "Other")

	outcome := func(path, options string) string {
		return b.eval(fmt.Sprintf(`fetch(%q, %s).then(() => 'answered', () => 'refused')`, address+path, options))
	}
	require.Equal(t, "refused", outcome("api/topics", `{}`))
	require.Equal(t, "refused", outcome("api/topics", `{headers: {'Echolog-Console': '1'}}`))
	require.Equal(t, "refused", outcome("api/change/create-topic", `{method: 'POST', mode: 'no-cors', body: '{"topic":"t"}'}`))
	_, err := dial(t, broker.Addr()).Topic(t.Context(), "t")
	require.ErrorIs(t, err, client.ErrUnknownTopic)

	b.eval(fmt.Sprintf(`new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), {src: %q, onload})))`, address))
	frame, err := b.page.Timeout(patience).Element("iframe")
	require.NoError(t, err)
	node, err := frame.Describe(0, false)
	require.NoError(t, err)
	require.Equal(t, "chrome-error://chromewebdata/", node.ContentDocument.DocumentURL)
}

func TestWhatIsDeniedMissingOrOutOfReachSaysSo(t *testing.T) {
	t.Parallel()
	password := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(password, []byte("correct horse battery\n"), 0o600))
	broker := harness.NewBroker(t, harness.BrokerOptions{Flags: []string{"--require-auth", "--admin-password-file", password}})
	asAdmin := func(userFlag string, args ...string) {
		run(t, "correct horse battery\n", append(args, "--brokers", broker.Addr(), userFlag, "admin", "--password-file", password)...)
	}
	asAdmin("--user", "topic", "create", "public")
	asAdmin("--user", "topic", "create", "secret")
	asAdmin("--user", "user", "create", "alice", "--password-stdin")
	asAdmin("--as", "acl", "allow", "--user", "alice", "--topic", "public", "--operation", "read")
	asAdmin("--as", "acl", "allow", "--user", "alice", "--group", "readers", "--operation", "read")
	for _, group := range []string{"readers", "payroll"} {
		asAdmin("--user", "group", "reset", group, "--topic", "public", "--to", "start")
	}
	flags := []string{"--user", "alice", "--password-file", password, "--timeout", "2s"}
	address, program := startConsole(t, broker.Addr(), flags...)

	b := openTab(t, address, "/topics")
	b.see("#side", "Signed in as alice")
	b.see("td", "public")
	require.NotContains(t, b.eval(`document.body.innerText`), "secret")
	b.click("public")
	b.see(".empty", "No records here")
	b.click("Send a record")
	b.click("Send")
	b.see("dialog .notice", "Not allowed")
	b.closeDialog()
	for route, lacking := range map[string]string{"/topics/secret": `topic "secret"`, "/moves": "cluster", "/groups/payroll": `group "payroll"`} {
		b.visit(route)
		b.see(".notice.warn", lacking)
	}
	b.screenshot("denied")
	b.visit("/topics/public/settings")
	b.see(".notice.warn", "may not see the settings")
	b.visit("/transactions")
	b.see(".empty", "No transaction is open")
	b.visit("/groups")
	b.see("td", "readers")
	require.NotContains(t, b.eval(`document.body.innerText`), "payroll")
	b.visit("/nowhere")
	b.see(".empty", "no such page")

	readOnly, _ := startConsole(t, broker.Addr(), append(flags, "--read-only")...)
	viewer := openTab(t, readOnly, "/topics/public/records?record=0:7")
	viewer.see("dialog .notice", "no record at offset 7")
	viewer.see("#side", "Read-only")
	require.NotContains(t, viewer.eval(`document.body.textContent`), "Send a record")

	b.visit("/topics")
	b.see("td", "public")
	broker.Kill()
	b.see(".notice", "The cluster did not answer")
	b.see(".stale td", "public")
	b.screenshot("outage")
	require.NoError(t, broker.Start(t.Context()))
	b.await(`!document.querySelector('main .notice, main .stale')`)
	require.NoError(t, program.Terminate(t.Context()))
	b.see(".notice", "The console is out of reach")
}
