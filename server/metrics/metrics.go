// Package metrics is what a broker tells Prometheus. The data path records only
// latencies, per request or sync and never per record. All else is read from
// the broker when it is scraped.
//
// This package is not a public Go API, but the names of its metrics are.
package metrics

import (
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/echolog/echolog/internal/build"
	"github.com/echolog/echolog/internal/errcode"
)

// latencyBuckets reach from a sync on a fast disk to the time-out of a commit.
var latencyBuckets = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}

// Metrics is one broker's registry.
type Metrics struct {
	registry *prometheus.Registry

	requestSeconds    *prometheus.HistogramVec
	requestErrors     *prometheus.CounterVec
	syncSeconds       prometheus.Histogram
	syncBatches       prometheus.Histogram
	commitSeconds     prometheus.Histogram
	storeWriteSeconds prometheus.Histogram
	storeWriteBytes   prometheus.Counter
}

// New returns the metrics of a broker that has yet to start.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	create := promauto.With(registry)
	create.NewGauge(prometheus.GaugeOpts{
		Name: "echolog_build_info", Help: "Always 1. Its labels say what the broker was built from.",
		ConstLabels: prometheus.Labels{"version": build.Version(), "commit": build.Commit(), "go_version": runtime.Version()},
	}).Set(1)
	latency := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets}
	}
	return &Metrics{
		registry: registry,
		requestSeconds: create.NewHistogramVec(
			latency("echolog_request_duration_seconds", "Time from a request's arrival to its reply, long polls included."),
			[]string{"protocol", "request"}),
		requestErrors: create.NewCounterVec(
			prometheus.CounterOpts{Name: "echolog_request_errors_total", Help: "Requests answered with an error."},
			[]string{"protocol", "code"}),
		syncSeconds: create.NewHistogram(latency("echolog_fsync_duration_seconds", "Time of one sync of a segment or of the journal.")),
		syncBatches: create.NewHistogram(prometheus.HistogramOpts{
			Name: "echolog_fsync_batches", Help: "Size of a group commit: batches made durable by one sync.", Buckets: prometheus.ExponentialBuckets(1, 2, 12),
		}),
		commitSeconds: create.NewHistogram(
			latency("echolog_commit_duration_seconds", "Time from a batch's write to its commit, for the oldest acks=all batch of each commit.")),
		storeWriteSeconds: create.NewHistogram(latency("echolog_checkpoint_duration_seconds", "Time of one write of the controller to its store.")),
		storeWriteBytes: create.NewCounter(
			prometheus.CounterOpts{Name: "echolog_checkpoint_bytes_total", Help: "Bytes that the controller wrote to its store."}),
	}
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// RequestObserver returns the function that one protocol's adapter calls for each
// request. The names of requests must come from a fixed set.
func (m *Metrics) RequestObserver(protocol string) func(request string, code errcode.Code, took time.Duration) {
	produceSeconds := m.requestSeconds.WithLabelValues(protocol, "produce")
	return func(request string, code errcode.Code, took time.Duration) {
		seconds := produceSeconds
		if request != "produce" {
			seconds = m.requestSeconds.WithLabelValues(protocol, request)
		}
		seconds.Observe(took.Seconds())
		if code != errcode.OK {
			m.requestErrors.WithLabelValues(protocol, strings.ReplaceAll(code.Error(), " ", "_")).Inc()
		}
	}
}

// ObserveSync records one sync of a log.
func (m *Metrics) ObserveSync(took time.Duration, batches int) {
	m.syncSeconds.Observe(took.Seconds())
	m.syncBatches.Observe(float64(batches))
}

// ObserveCommit records one commit.
func (m *Metrics) ObserveCommit(took time.Duration) { m.commitSeconds.Observe(took.Seconds()) }

// ObserveStoreWrite records one write of the controller.
func (m *Metrics) ObserveStoreWrite(took time.Duration, bytes int) {
	m.storeWriteSeconds.Observe(took.Seconds())
	m.storeWriteBytes.Add(float64(bytes))
}
