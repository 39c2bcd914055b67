//go:build long

package packages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// This follows docs/three-machines.md with the page's own text. Addresses of loopback stand for the machines.
func TestDistOnThreeMachines(t *testing.T) {
	require.FileExists(t, "/run/in-overlay", "this installs a package: run it through make dist-test")
	shell(t, "dpkg --install "+built(t, "*_"+runtime.GOARCH+".deb")[0])
	t.Cleanup(func() { require.NoError(t, exec.Command("dpkg", "--purge", "echolog").Run()) })
	page, err := os.ReadFile("/usr/share/doc/echolog/docs/three-machines.md")
	require.NoError(t, err)
	block := func(opening string) string {
		found := regexp.MustCompile("(?s)```\\w+\n(" + opening + ".*?)```").FindSubmatch(page)
		require.NotNil(t, found, opening)
		return strings.ReplaceAll(string(found[1]), "10.0.0.", "127.0.0.")
	}
	start := func(words ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Stderr = t.Output()
		require.NoError(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() }) // The test's context has killed it by then.
		return command
	}

	var first []*exec.Cmd
	for id := 3; id >= 1; id-- {
		dir := t.TempDir()
		own := regexp.MustCompile(`(listen: 127\.0\.0\.|broker-id: )1`).ReplaceAllString(block("broker-id"), fmt.Sprint("${1}", id))
		for name, content := range map[string]string{"myid": fmt.Sprint(id), "zoo.cfg": block("dataDir"), "echolog.yaml": own} {
			content = strings.NewReplacer("/var/lib/zookeeper", dir, "/var/lib/echolog", dir+"/data").Replace(content)
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		shell(t, "echolog serve --check --config "+dir+"/echolog.yaml")
		first = []*exec.Cmd{
			start("java", "-Xmx96m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.quorum.QuorumPeerMain", dir+"/zoo.cfg"),
			// A broker waits only so long for ZooKeeper, and here no systemd would start it again.
			start("sh", "-c", `until (exec 2>/dev/null; bash -c ': </dev/tcp/127.0.0.1/2181'); do sleep 0.2; done; exec echolog serve --config "$0"`, dir+"/echolog.yaml"),
		}
	}
	const brokers = "export ECHOLOG_BROKERS=127.0.0.2:9092,127.0.0.3:9092; "
	await := func(text string) {
		shell(t, brokers+`for _ in {1..240}; do [[ $(echolog cluster status 2>&1) =~ `+text+` ]] && exit; sleep 0.5; done; echolog cluster status; exit 1`)
	}
	await(`(:9092\ +up.*){3}`)
	require.Regexp(t, `partitions +6\n`, shell(t, block("export")))

	for _, command := range first {
		require.NoError(t, command.Process.Kill())
	}
	await(`broker\ 1\ is\ down`)
	require.Equal(t, "first\nsecond\n", shell(t, brokers+"echo second | echolog produce orders 2>/dev/null; echolog consume orders 2>/dev/null | sort"))
}
