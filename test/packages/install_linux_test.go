//go:build long

package packages

import (
	"context"
	"debug/elf"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	patience   = 2 * time.Minute
	distDir    = "../../dist"
	unitPath   = "/usr/lib/systemd/system/echolog.service"
	configPath = "/etc/echolog/echolog.yaml"
)

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script).CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
	return string(output)
}

func built(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(distDir, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "run make dist first")
	return paths
}

func TestDistArchives(t *testing.T) {
	require.Equal(t, len(built(t, "echolog*")), strings.Count(shell(t, "cd "+distDir+" && sha256sum --check SHA256SUMS"), ": OK"))
	for _, archive := range built(t, "*.tar.gz") {
		dir := t.TempDir()
		shell(t, "tar --strip-components=1 -C "+dir+" -xzf "+archive)
		for _, name := range []string{"LICENSE", "THIRD-PARTY-LICENSES", "echolog.service", "echolog.yaml", "completions/echolog.bash", "docs/operations.md"} {
			require.FileExists(t, filepath.Join(dir, name))
		}
		binary, err := elf.Open(filepath.Join(dir, "echolog"))
		require.NoError(t, err)
		require.Nil(t, binary.Section(".interp"), "it is not static")
		parts := regexp.MustCompile(`echolog-(.+)-linux-(\w+)\.tar\.gz$`).FindStringSubmatch(archive)
		require.Equal(t, map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[parts[2]], binary.Machine)
		require.NoError(t, binary.Close())
		if parts[2] == runtime.GOARCH {
			require.Regexp(t, `^echolog v`+regexp.QuoteMeta(parts[1])+` go.* commit [0-9a-f]{12}\n$`, shell(t, dir+"/echolog version"))
		}
	}
}

// service does what systemd would with the installed unit: its commands, its user and the notify socket.
type service struct {
	t       *testing.T
	unit    map[string][]string
	notices *net.UnixConn
	main    *exec.Cmd
	logPath string
}

func startService(t *testing.T) *service {
	s := &service{t: t, unit: map[string][]string{}, logPath: filepath.Join(t.TempDir(), "log")}
	for line := range strings.Lines(shell(t, "cat "+unitPath)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		s.unit[key] = append(s.unit[key], value)
	}
	require.Equal(t, []string{"notify"}, s.unit["Type"])
	var err error
	s.notices, err = net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@" + s.logPath})
	require.NoError(t, err)
	log, err := os.Create(s.logPath)
	require.NoError(t, err)
	s.main = s.command(s.unit["ExecStart"][0])
	s.main.Stderr = log
	require.NoError(t, s.main.Start())
	t.Cleanup(func() { _, _ = s.notices.Close(), log.Close() })
	s.expect("READY=1")
	return s
}

func (s *service) command(line string) *exec.Cmd {
	account, err := user.Lookup(s.unit["User"][0])
	require.NoError(s.t, err)
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	require.NotZero(s.t, uid)
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	words := strings.Fields(line)
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.Env = s.unit["WorkingDirectory"][0], []string{"NOTIFY_SOCKET=@" + s.logPath}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return command
}

func (s *service) log() string { return shell(s.t, "cat "+s.logPath) }

func (s *service) expect(state string) {
	notice := make([]byte, 4096)
	require.NoError(s.t, s.notices.SetReadDeadline(time.Now().Add(patience)))
	size, err := s.notices.Read(notice)
	require.NoError(s.t, err, s.log())
	require.Contains(s.t, strings.Split(string(notice[:size]), "\n"), state)
}

func (s *service) reload() error {
	for _, line := range s.unit["ExecReload"] {
		if err := s.command(strings.ReplaceAll(line, "$MAINPID", strconv.Itoa(s.main.Process.Pid))).Run(); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) stop() {
	require.NoError(s.t, s.main.Process.Signal(syscall.SIGTERM))
	s.expect("STOPPING=1")
	require.NoError(s.t, s.main.Wait(), s.log())
}

func TestDistDebIsInstalledRunUpgradedAndPurged(t *testing.T) {
	require.FileExists(t, "/run/in-overlay", "this installs a package: run it through make dist-test")
	install := "dpkg --install " + built(t, "*_"+runtime.GOARCH+".deb")[0]
	require.Contains(t, shell(t, install), "systemctl enable --now echolog")
	require.Empty(t, shell(t, "systemd-analyze verify "+unitPath))
	require.NotContains(t, shell(t, "dpkg --verify echolog"), "??5")
	require.Contains(t, shell(t, "source /usr/share/bash-completion/completions/echolog; complete -p echolog"), "__start_echolog")
	shell(t, "test -s /usr/share/zsh/vendor-completions/_echolog -a -s /usr/share/fish/vendor_completions.d/echolog.fish")
	require.Equal(t, "echolog 750\n", shell(t, "stat -c '%U %a' /var/lib/echolog"))
	const link = "/etc/systemd/system/multi-user.target.wants/echolog.service"
	shell(t, "test ! -L "+link+"; systemctl --root=/ enable echolog; test -L "+link)

	broker := startService(t)
	shell(t, "echolog topic create greetings && echo hello | echolog produce greetings")
	shell(t, "echo 'memroy: 1GiB' >>"+configPath)
	require.Error(t, broker.reload())
	shell(t, "sed -i s/memroy/memory/ "+configPath)
	require.NoError(t, broker.reload())
	require.Eventually(t, func() bool {
		log, err := os.ReadFile(broker.logPath)
		return err == nil && strings.Contains(string(log), "settings=memory")
	}, patience, 20*time.Millisecond)

	require.Contains(t, shell(t, install), "systemctl restart echolog")
	shell(t, "grep -q ^memory: "+configPath+" && echolog cluster status")
	broker.stop()

	require.Contains(t, shell(t, "dpkg --purge echolog"), "/var/lib/echolog are kept")
	shell(t, "test ! -e /usr/bin/echolog -a ! -e /etc/echolog -a ! -e "+unitPath+" -a ! -L "+link)
	shell(t, install)
	broker = startService(t)
	require.Equal(t, "hello\n", shell(t, "echolog consume greetings 2>/dev/null"))
	broker.stop()
}
