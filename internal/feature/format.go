package feature

import (
	"errors"
	"fmt"

	"github.com/echolog/echolog/internal/errcode"
)

// ErrNewer marks data that a later release wrote. Such data is sound: whoever
// meets it must not repair, rebuild, skip or overwrite it.
var ErrNewer = errors.New("upgrade to the release that wrote it")

func newerf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), ErrNewer)
}

// Format is one kind of stored data. Its versions count from 1, and a release
// reads all of them up to its newest.
type Format struct {
	name  string
	since []Level
}

// NewFormat takes, for version 1 and each later one, the level from which it is written.
func NewFormat(name string, since ...Level) Format { return Format{name, since} }

// Newest is the last version that this release reads.
func (f Format) Newest() int { return len(f.since) }

// At returns the version to write at a level.
func (f Format) At(level Level) int {
	version := f.Newest()
	for version > 1 && f.since[version-1] > level {
		version--
	}
	return version
}

// Check returns nil for a version that this release reads, and an ErrNewer for
// a later one. Any other error means damage, since no release writes below 1.
func (f Format) Check(version int64) error {
	switch {
	case version > int64(f.Newest()):
		return newerf("the %s has format version %d, which is newer than this release reads (up to %d)", f.name, version, f.Newest())
	case version < 1:
		return fmt.Errorf("the %s has format version %d, which no release writes", f.name, version)
	}
	return nil
}

// Protocol is the range of versions in which this release speaks a protocol. It
// needs no level, since the two ends of each connection agree on a version.
type Protocol struct {
	Name           string
	Oldest, Newest uint8
}

// Agree returns the highest version that is also in the other end's range.
func (p Protocol) Agree(oldest, newest uint8) (uint8, error) {
	if version := min(newest, p.Newest); version >= max(oldest, p.Oldest) {
		return version, nil
	}
	older := "the caller"
	if oldest > p.Newest {
		older = "this broker"
	}
	return 0, errcode.Errorf(errcode.UnsupportedVersion, "the caller speaks versions %d to %d of the %s, and this broker %d to %d; upgrade %s",
		oldest, newest, p.Name, p.Oldest, p.Newest, older)
}
