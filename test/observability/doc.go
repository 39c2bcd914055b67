// Package observability tests the metrics, alert rules and dashboard against a
// real Prometheus. It is a module of its own, to keep Grafana's SDK out of the product.
//
// This package is not a public Go API.
package observability
