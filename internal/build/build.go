// Package build says which version of EchoLog a program holds. It is not a public API.
package build

import (
	"cmp"
	"runtime/debug"
	"sync"
)

const module = "github.com/echolog/echolog"

// The linker sets these where the toolchain cannot see the history, as in a container. See scripts/stamp.sh.
var version, commit string

var recorded = sync.OnceValues(func() (moduleVersion, revision string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", ""
	}
	// In a program that embeds a broker, the main module and its revision are somebody else's.
	for _, dependency := range info.Deps {
		if dependency.Path == module {
			return dependency.Version, ""
		}
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			revision = setting.Value
		}
	}
	return info.Main.Version, revision
})

// Version is a tag, or Go's pseudo-version of a commit.
func Version() string {
	moduleVersion, _ := recorded()
	return cmp.Or(version, moduleVersion, "(devel)")
}

// Commit is the first twelve digits of the commit, or "unknown".
func Commit() string {
	_, revision := recorded()
	known := cmp.Or(commit, revision, "unknown")
	return known[:min(len(known), 12)]
}
