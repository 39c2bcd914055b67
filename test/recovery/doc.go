// Package recovery takes each way out of a disaster that docs/operations.md
// describes, on real processes and through the command line.
//
// This package is not a public Go API.
package recovery
