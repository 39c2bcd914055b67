package feature

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Formats are declared in the packages that own them, so the test finds them in the source.
func TestTheManualListsEveryFormatWithItsVersions(t *testing.T) {
	checkout := os.DirFS("../..")
	manual, err := fs.ReadFile(checkout, "docs/upgrading.md")
	require.NoError(t, err)
	declaration := regexp.MustCompile(`feature\.NewFormat\("(.+)"(.*)\)`)
	found := 0
	require.NoError(t, fs.WalkDir(checkout, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(checkout, path)
		for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
			found++
			row, version := `\n\| `+match[1]+` \| [^|]+ \|`, 0
			for level := Level1; level <= Highest; level++ {
				version += strings.Count(match[2], fmt.Sprint("Level", level))
				row += fmt.Sprintf(` %s\b[^|]*\|`, cmp.Or(strings.TrimPrefix(strconv.Itoa(version), "0"), "none"))
			}
			require.True(t, regexp.MustCompile(row).Match(manual), "docs/upgrading.md has no row like %s, for %s", row, path)
		}
		return err
	}))
	require.NotZero(t, found)
}
