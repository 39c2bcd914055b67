// Package upgrade runs this checkout beside the first release, which it builds
// from git history. Its tests have the build tag upgrade: run make upgrade.
//
// This package is not a public Go API.
package upgrade
