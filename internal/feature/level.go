// Package feature lets formats change while a cluster runs. Each format has
// versions of its own, and the cluster's feature level says which of them
// brokers may write. docs/upgrading.md lists the levels and the formats.
//
// This package is not a public Go API.
package feature

import "github.com/echolog/echolog/internal/errcode"

// Level is what every broker of a cluster is known to understand. It only rises.
type Level int32

const (
	// Level1 is what the first release reads and writes.
	Level1 Level = 1
	// Level2 is the first level that is stored as such.
	Level2 Level = 2
	// Highest is the level of a new cluster, and the last that this release reads.
	Highest = Level2
)

// Stated returns the level that a message or a record states. The first release states none.
func Stated(level Level) Level { return max(level, Level1) }

// Require returns nil if a cluster at level l has a feature, and else an error with the remedy.
func (l Level) Require(needed Level, feature string) error {
	if l >= needed {
		return nil
	}
	return errcode.Errorf(errcode.FeatureLevelTooLow,
		"%s needs feature level %d, and the cluster is at level %d: upgrade every broker, and then run: echolog cluster upgrade", feature, needed, l)
}

// Check returns an ErrNewer if this release cannot work at level l.
func (l Level) Check() error {
	if l > Highest {
		return newerf("feature level %d is newer than this release reads (up to %d)", l, Highest)
	}
	return nil
}
