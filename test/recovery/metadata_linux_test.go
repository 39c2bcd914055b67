package recovery

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestASingleBrokerOutlastsWritesOfItsMetadataThatFail(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	var usual unix.Rlimit
	// Only the file's two header pages can be written now.
	require.NoError(t, unix.Prlimit(broker.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	require.NoError(t, unix.Prlimit(broker.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(2 * os.Getpagesize()), Max: usual.Max}, nil))
	await(t, "a write has failed", func() bool {
		require.NotZero(t, o.try("", "topic create refused --timeout 1s").ExitCode)
		return strings.Contains(broker.Log(), "file too large")
	})

	require.NoError(t, unix.Prlimit(broker.PID(), unix.RLIMIT_FSIZE, &usual, nil))
	o.run("topic create orders")
	require.Equal(t, o.produce("orders", 0, 0, 5), o.consume("orders", 0))
}
