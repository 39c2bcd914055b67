package harness

import (
	"os"
	"path/filepath"
)

// workDir holds a server's data and log. Only one that the harness made is removed.
type workDir struct {
	path      string
	temporary bool
}

func newWorkDir(path string) (workDir, error) {
	if path == "" {
		path, err := os.MkdirTemp("", "echolog-")
		return workDir{path: path, temporary: true}, err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return workDir{}, err
	}
	return workDir{path: path}, os.MkdirAll(path, 0o750)
}

func (d workDir) join(name string) string { return filepath.Join(d.path, name) }

func (d workDir) remove() error {
	if !d.temporary {
		return nil
	}
	return os.RemoveAll(d.path)
}
