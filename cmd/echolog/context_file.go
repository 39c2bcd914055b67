package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

const contextsVersion = 1

// contexts is the file of named sets of connection flags.
type contexts struct {
	Version  int                `yaml:"version"`
	Current  string             `yaml:"current,omitempty"`
	Profiles map[string]profile `yaml:"contexts"`

	// path is empty for a user without a home.
	path string
}

func contextsPath() string {
	if path := strings.TrimSpace(os.Getenv("ECHOLOG_CONTEXTS_FILE")); path != "" {
		return path
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "echolog", "contexts.yaml")
}

// loadContexts takes a missing file for an empty one.
func loadContexts() (*contexts, error) {
	all := &contexts{Version: contextsVersion, path: contextsPath()}
	content, err := readConfig(all.path)
	if err == nil {
		err = all.parse(content)
	} else if _, unseen := os.Lstat(all.path); unseen != nil || errors.Is(err, fs.ErrNotExist) {
		err = nil // That includes a home which this user may not enter, as under sudo.
	}
	if err != nil {
		return nil, fmt.Errorf("the file of contexts, %s: %w\nmend it, or remove it", all.path, err)
	}
	if all.Profiles == nil {
		all.Profiles = map[string]profile{}
	}
	return all, nil
}

func (c *contexts) parse(content []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	err := decoder.Decode(c)
	if c.Version > contextsVersion {
		return fmt.Errorf("it has version %d, and this release reads version %d; upgrade echolog", c.Version, contextsVersion)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// loadContext returns the named context, or else the current one. With neither, it is empty.
func loadContext(name string) (profile, error) {
	all, err := loadContexts()
	if err != nil {
		return profile{}, err
	}
	if name = cmp.Or(name, all.Current); name == "" {
		return profile{}, nil
	}
	return all.find(name)
}

func (c *contexts) find(name string) (profile, error) {
	found, exists := c.Profiles[name]
	if !exists {
		return found, fmt.Errorf("there is no context %q; see those that exist with: echolog context list", name)
	}
	return found, nil
}

// save replaces the file in one step, so that no command reads half of it.
func (c *contexts) save() error {
	if c.path == "" {
		return errors.New("there is no home directory to keep contexts in; set $ECHOLOG_CONTEXTS_FILE")
	}
	content, err := yaml.Marshal(c)
	if err != nil {
		return err
	}
	if info, err := os.Stat(c.path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; set $ECHOLOG_CONTEXTS_FILE to one", c.path)
	}
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(c.path), ".contexts-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), c.path)
}
