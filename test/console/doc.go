// Package console tests the page of echolog console in Chromium, against real
// brokers. It is a module of its own, so that the browser's driver stays out of the product.
package console
