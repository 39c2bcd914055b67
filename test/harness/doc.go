// Package harness runs real ZooKeeper servers and real echolog brokers as child
// processes on loopback, and breaks them on demand.
//
// The Start functions return errors and suit plain programs. The New functions
// wrap them for tests: they fail the test, clean up after it, and print the
// processes' logs when it has failed.
//
// The package imports nothing of the product, so any package's tests may use it.
//
// This package is not a public Go API.
package harness
