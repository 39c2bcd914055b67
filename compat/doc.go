// Package compat tests Kafka's clients against real EchoLog clusters. It is a
// module of its own so that those clients stay out of the product's go.mod.
//
// The tests need ZooKeeper, and Debian's kcat, python3-kafka, python3-pip and npm. They
// install the other clients into .cache. The slow ones need the build tag long.
//
// This package is not a public Go API.
package compat
