package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, zooKeeperScript)); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside the EchoLog checkout: change into it")
		}
		dir = parent
	}
}

var (
	plainBinary = sync.OnceValues(func() (string, error) { return build("echolog") })
	raceBinary  = sync.OnceValues(func() (string, error) { return build("echolog-race", "-race") })
)

// Binary returns the path of the echolog binary, building it on the first call.
// The variable HARNESS_BINARY names a binary to use in its place.
func Binary() (string, error) { return plainBinary() }

func build(name string, flags ...string) (string, error) {
	if path := os.Getenv("HARNESS_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, ".cache", "harness")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}

	// Test packages run in parallel. The first links the binary; the others
	// wait for the lock and then find it up to date.
	lock, err := os.Create(filepath.Join(dir, name+".lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}

	path := filepath.Join(dir, name)
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./cmd/echolog"})...)
	cmd.Dir = root
	// On one file system the result arrives by rename, never half written.
	cmd.Env = append(os.Environ(), "GOTMPDIR="+dir)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build echolog: %w\n%s", err, output)
	}
	return path, nil
}
