package cli_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/test/harness"
)

// answer runs a command whose stdin is a terminal on which text has been typed.
func (s shell) answer(text, command string) (output string, exitCode int) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(s.t, err)
	defer keyboard.Close()
	require.NoError(s.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(s.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(s.t, err)
	defer terminal.Close()
	_, err = keyboard.WriteString(text)
	require.NoError(s.t, err)

	cmd, err := harness.Command(s.context(), s.args(command, nil)...)
	require.NoError(s.t, err)
	cmd.Stdin = terminal
	printed, _ := cmd.CombinedOutput() // The exit code says more.
	return string(printed), cmd.ProcessState.ExitCode()
}

func TestWhatDestroysDataAsksOnATerminal(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed("kept", "produce events")
	sh.ok("consume events --group g")
	for _, command := range []string{"group delete g", "topic trim events --before end", "topic delete events"} {
		output, exitCode := sh.answer("\n", command)
		require.Equal(t, 1, exitCode, output)
		require.Contains(t, output, "[y/N]")
	}
	require.Equal(t, "kept\n", sh.ok("consume events"))

	output, exitCode := sh.answer("", "group delete g --yes")
	require.Zero(t, exitCode, output)
	output, exitCode = sh.answer("Yes\n", "topic delete events")
	require.Zero(t, exitCode, output)
	require.JSONEq(t, "[]", sh.ok("topic list --json"))
}
