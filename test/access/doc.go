// Package access tests who may do what, on real brokers and over both protocols.
// Each request has a row in native_rows_test.go or kafka_rows_test.go.
package access
