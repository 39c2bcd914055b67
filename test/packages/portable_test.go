package packages

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// make cross compiles for Windows, which takes minutes. This finds the usual reason for its failure at once.
func TestTheClientCommandsImportNothingThatWindowsLacks(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./cmd/echolog", "./client")
	list.Dir, list.Env = "../..", append(os.Environ(), "GOOS=windows")
	output, err := list.CombinedOutput()
	require.NoError(t, err, "%s", output)
	packages := strings.Fields(string(output))
	require.Contains(t, packages, "golang.org/x/sys/windows")
	for _, name := range []string{"golang.org/x/sys/unix", "github.com/echolog/echolog/storage/vfs", "github.com/echolog/echolog/server/reactor"} {
		require.NotContains(t, packages, name)
	}
}
