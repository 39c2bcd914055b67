// Package storage keeps partitions' logs on disk. It is not a public API.
//
// A log is a row of segment files, of which only the last, the active one,
// grows. A manifest names the segments and is replaced atomically, so every
// change of structure has the same three steps: write the new files, commit a
// manifest, remove what it no longer names. Small writes of all logs are synced
// together, in the directory's journal. docs/disk-format.md has the formats.
//
// The package's goroutines run only while there is something to sync, and
// Dir.Close waits for them. No decision rests on a clock but the one it is given.
package storage
