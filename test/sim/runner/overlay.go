package runner

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Edit replaces the one place in File that has the text Old.
type Edit struct{ File, Old, New string }

// WriteOverlay writes edited copies of files into dir, and returns the file for
// the compiler's -overlay flag. The originals stay as they are.
func WriteOverlay(dir string, edits ...Edit) (string, error) {
	copies := make(map[string]string)
	for i, edit := range edits {
		from, edited := copies[edit.File]
		if !edited {
			from, copies[edit.File] = edit.File, filepath.Join(dir, fmt.Sprintf("%d-%s", i, filepath.Base(edit.File)))
		}
		source, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if strings.Count(string(source), edit.Old) != 1 {
			return "", fmt.Errorf("%s no longer has %q exactly once; update the edit that names it", edit.File, edit.Old)
		}
		if err := os.WriteFile(copies[edit.File], []byte(strings.Replace(string(source), edit.Old, edit.New, 1)), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}
