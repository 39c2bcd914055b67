// Package cluster holds the tests that run whole clusters as real processes. It has no API.
//
// This package is not a public Go API.
package cluster
