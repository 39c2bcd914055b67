// Package packages tests what make dist builds, and make vulncheck. Most of its tests have the
// build tag long: run make dist-test and make vulncheck-test.
//
// This package is not a public Go API.
package packages
