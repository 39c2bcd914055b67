// Package compat tests Kafka's clients against real EchoLog clusters. It is a
// module of its own so that those clients stay out of the product's go.mod.
//
// The tests need ZooKeeper, and Debian's kcat and python3-kafka.
//
// This package is not a public Go API.
package compat
