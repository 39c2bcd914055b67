//go:build long

package packages

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// writeDatabase makes one in which a function of package regexp is vulnerable in every version of Go.
func writeDatabase(t *testing.T, symbol string) (url string) {
	const id, modified = "GO-2000-0001", `"modified":"2000-01-01T00:00:00Z"`
	dir := t.TempDir()
	for name, content := range map[string]string{
		"index/db.json":      "{" + modified + "}",
		"index/modules.json": fmt.Sprintf(`[{"path":"stdlib","vulns":[{"id":%q,%s}]}]`, id, modified),
		"ID/" + id + ".json": fmt.Sprintf(`{"id":%q,%s,"details":"made up","database_specific":{"url":"none"},"affected":[{"package":{"name":"stdlib","ecosystem":"Go"},
			"ranges":[{"type":"SEMVER","events":[{"introduced":"0"}]}],"ecosystem_specific":{"imports":[{"path":"regexp","symbols":[%q]}]}}]}`, id, modified, symbol),
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return "file://" + dir
}

func TestVulncheck(t *testing.T) {
	check := func(database string) (output string, exitCode int) {
		command := exec.CommandContext(t.Context(), "../../scripts/vulncheck.sh", "./internal/naming")
		command.Env = append(os.Environ(), "VULNDB="+database, "no_proxy=127.0.0.1")
		text, _ := command.CombinedOutput() // The exit code says more.
		return string(text), command.ProcessState.ExitCode()
	}
	output, exitCode := check(writeDatabase(t, "MustCompile"))
	require.Equal(t, 3, exitCode, output)
	require.Contains(t, output, "GO-2000-0001")

	output, exitCode = check(writeDatabase(t, "MustCompilePOSIX"))
	require.Zero(t, exitCode, output)
	require.Contains(t, output, "No vulnerabilities found")

	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	for _, database := range []string{refusing.URL, gone.URL} {
		output, exitCode = check(database)
		require.Zero(t, exitCode, output)
		require.Contains(t, output, "govulncheck did NOT run")
	}
}
