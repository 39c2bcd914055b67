package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

const policyName = "policy"

// ReadPolicy returns what WritePolicy last stored, or nil.
func (d *Dir) ReadPolicy() ([]byte, error) {
	path := filepath.Join(d.path, policyName)
	data, err := readFile(d.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	in := unseal(data, kindPolicy)
	body := in.Rest()
	if err := in.finish(); err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return body, nil
}

// WritePolicy replaces the broker's copy of the users, ACLs and quotas, which only its
// owner may read. It needs feature level 2, and its calls must not overlap.
func (d *Dir) WritePolicy(body []byte) error {
	path := filepath.Join(d.path, policyName)
	draft, err := d.fs.OpenPrivate(path + draftSuffix)
	if err != nil {
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}
	return replaceFile(d.fs, path, finishSeal(append(beginSeal(nil, kindPolicy, sealFormats[kindPolicy].Newest()), body...)))
}
