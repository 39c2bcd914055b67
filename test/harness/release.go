package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// FirstRelease is the commit of the oldest release that a cluster may be upgraded from.
const FirstRelease = "5282ac6091048faae6a7552b0ba5972c58f5e746"

// Release is a released commit, taken from git history.
type Release struct{ SourceDir, Binary string }

// BuildRelease builds a commit under .cache, unless it is there already.
func BuildRelease(commit string) (Release, error) {
	root, err := Root()
	if err != nil {
		return Release{}, err
	}
	parent := filepath.Join(root, ".cache", "releases")
	dir := filepath.Join(parent, commit)
	release := Release{SourceDir: dir, Binary: filepath.Join(dir, "bin", "echolog")}
	if _, err := os.Stat(release.Binary); !errors.Is(err, fs.ErrNotExist) {
		return release, err
	}
	if err := runIn(root, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return release, fmt.Errorf("git history lacks the released commit %s; in a shallow clone, run git fetch --unshallow: %w", commit, err)
	}
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return release, err
	}
	// The release arrives by rename, so an interrupted build is never taken for a whole one.
	draft, err := os.MkdirTemp(parent, "draft-")
	if err != nil {
		return release, err
	}
	defer os.RemoveAll(draft)
	archive := filepath.Join(draft, "source.tar")
	if err := runIn(root, "git", "archive", "--output", archive, commit); err != nil {
		return release, err
	}
	if err := runIn(draft, "tar", "-xf", archive); err != nil {
		return release, err
	}
	if err := runIn(draft, "go", "build", "-buildvcs=false", "-o", "bin/echolog", "./cmd/echolog"); err != nil {
		return release, err
	}
	return release, os.Rename(draft, dir)
}

func runIn(dir string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", command, err, output)
	}
	return nil
}
