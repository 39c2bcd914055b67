// Package jvm runs Kafka's own programs, unchanged from Maven Central, against three
// EchoLog brokers and through kill -9 of a leader. The Java clients are always tested.
// The build tag long adds Kafka's tools, Streams, Connect, MirrorMaker 2 and Flink.
// It also runs the tests of transactions on Apache Kafka, to show that they ask nothing more of EchoLog.
//
// The poms are in scripts/jars, and the small Java programs that use the libraries are
// in testdata. go test -artifacts keeps the log of each program.
//
// This package is not a public Go API.
package jvm
