package securing

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const patience = time.Minute

// blocks returns the code in a language under a heading of the guide, and under those below it.
func blocks(t *testing.T, heading, language string) (found []string) {
	guide, err := os.ReadFile("../../docs/securing.md")
	require.NoError(t, err)
	_, section, there := strings.Cut(string(guide), "\n## "+heading+"\n")
	require.True(t, there, heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		found = append(found, match[1])
	}
	return found
}

// reader follows the guide in a directory. Only hosts and ports differ: all are on loopback.
type reader struct {
	t   *testing.T
	dir string
	// addresses has what stands for each of the guide's.
	addresses map[string]string
	// zooKeeper has the same for the values of --zookeeper, by their port.
	zooKeeper map[string]string
	contexts  string
	brokers   map[int]*harness.Program
}

func newReader(t *testing.T, dir string) *reader {
	return &reader{t: t, dir: dir, addresses: map[string]string{}, contexts: filepath.Join(t.TempDir(), "contexts"), brokers: map[int]*harness.Program{}}
}

func (r *reader) address(named string) string {
	if r.addresses[named] == "" {
		r.addresses[named] = harness.NewAddr(r.t)
	}
	return r.addresses[named]
}

func (r *reader) all(port string) []string {
	return []string{r.address("broker1:" + port), r.address("broker2:" + port), r.address("broker3:" + port)}
}

var (
	zooKeeperFlag = regexp.MustCompile(`zk1:(\d+),\S+`)
	brokerAddress = regexp.MustCompile(`(broker\d|127\.0\.0\.1):909\d\b`)
	bareHost      = regexp.MustCompile(`\b(broker|zk)\d\b`)
)

func (r *reader) script(block string) string {
	binary, err := harness.Binary()
	require.NoError(r.t, err)
	block = brokerAddress.ReplaceAllStringFunc(block, r.address)
	block = zooKeeperFlag.ReplaceAllStringFunc(block, func(value string) string { return r.zooKeeper[zooKeeperFlag.FindStringSubmatch(value)[1]] })
	block = bareHost.ReplaceAllString(block, "127.0.0.1")
	return fmt.Sprintf("set -eo pipefail; unset ${!ECHOLOG_*}; cd %q; export ECHOLOG_CONTEXTS_FILE=%q\n%s",
		r.dir, r.contexts, regexp.MustCompile(`(?m)(^|\| |exec )echolog `).ReplaceAllString(block, fmt.Sprintf("${1}%q ", binary)))
}

func (r *reader) try(block string) (string, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, "bash", "-c", r.script(block)).CombinedOutput()
	return string(output), err
}

func (r *reader) run(block string) string {
	r.t.Helper()
	output, err := r.try(block)
	require.NoError(r.t, err, "%s\n%s", block, output)
	return output
}

// serve runs a block as broker id, in place of the one that runs.
func (r *reader) serve(block string, id int) {
	if running := r.brokers[id]; running != nil {
		require.NoError(r.t, running.Terminate(r.t.Context()))
	}
	metrics := r.address(fmt.Sprint("metrics of ", id))
	command := fmt.Sprintf("exec %s --data-dir %q --metrics-listen %s", strings.TrimSpace(strings.ReplaceAll(block, "$N", fmt.Sprint(id))), fmt.Sprint(r.contexts, "-data-", id), metrics)
	broker, err := harness.StartProgram(r.t.Context(), filepath.Join(r.t.TempDir(), "log"), []string{"bash", "-c", r.script(command)}, nil, func(ctx context.Context) error {
		_, err := harness.Get(ctx, "http://"+metrics+"/readyz")
		return err
	})
	require.NoError(r.t, err)
	r.brokers[id] = broker
	r.t.Cleanup(func() {
		broker.Kill()
		if r.t.Failed() {
			r.t.Log(broker.LogTail())
		}
	})
}

func (r *reader) secret(file string) string {
	content, err := os.ReadFile(filepath.Join(r.dir, file))
	require.NoError(r.t, err)
	return strings.TrimSpace(string(content))
}
