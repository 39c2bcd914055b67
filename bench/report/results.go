// Package report holds a run's figures, judges them against the targets, and
// writes them as JSON, Markdown and charts.
//
// This package is not a public Go API.
package report

import (
	"math"
	"slices"
	"time"
)

// Metric names a figure and its unit.
type Metric string

// The metrics. Megabytes are 10^6 bytes, and throughput counts values only.
const (
	Throughput      Metric = "MB/s"
	RecordRate      Metric = "records/s"
	TransactionRate Metric = "transactions/s"
	ServerCPU       Metric = "server CPU s/GB"
	ClientCPU       Metric = "client CPU s/GB"
	PeakResident    Metric = "peak resident MB"
	Resident        Metric = "resident MB"
	PeakHeap        Metric = "peak heap MB"
	Allocations     Metric = "allocations/record"
	P50             Metric = "p50 ms"
	P99             Metric = "p99 ms"
	P999            Metric = "p99.9 ms"
	Elapsed         Metric = "ms"
	Allowed         Metric = "allowed ms"
	Stored          Metric = "written MB"
	PeakDisk        Metric = "peak disk MB"
	StoreWrites     Metric = "ZooKeeper writes/s"
	StoreBytes      Metric = "ZooKeeper kB/s written"
	StoreCPU        Metric = "ZooKeeper CPU %"
	OfferedRecords  Metric = "offered records/s"
	Syncs           Metric = "broker syncs/s"
	Compiling       Metric = "JIT % of server CPU"
	ToBaseline      Metric = "times the baseline"
	Flushes         Metric = "disk flushes/s"
)

// Results is one run, which may have been made in pieces.
type Results struct {
	Started  time.Time `json:"started"`
	Settings Settings  `json:"settings"`
	Machine  Machine   `json:"machine"`
	Versions []string  `json:"versions"`
	Trials   []Trial   `json:"trials"`
	Rows     []*Row    `json:"rows"`
	Failures []string  `json:"failures"`
	// Missing names the trials of a full run that have no figures here.
	Missing []string `json:"missing,omitempty"`
}

// Settings are the size of a run, or of its last piece.
type Settings struct {
	Rounds int `json:"rounds"`
	// SustainedSeconds is the length of a phase whose disk retention bounds.
	SustainedSeconds float64 `json:"sustained_seconds"`
	// ShortSeconds takes its place, if less, where a longer phase would show no more.
	ShortSeconds float64 `json:"short_seconds"`
	// A brief phase ends after BriefSeconds or MaxBytes, whichever comes first.
	BriefSeconds float64 `json:"brief_seconds"`
	MaxBytes     int64   `json:"max_bytes"`
	Quick        bool    `json:"quick"`
}

// Key names a row.
type Key struct {
	Workload string `json:"workload"`
	System   string `json:"system"`
	Phase    string `json:"phase"`
}

// Traits describe a row's workload and system.
type Traits struct {
	Shape      string `json:"shape"`
	Durability string `json:"durability"`
	Syncs      bool   `json:"syncs"`
	Peer       bool   `json:"peer"`
}

// Row is one phase of one workload on one system, over all rounds.
type Row struct {
	Key
	Traits
	Figures []*Figure `json:"figures"`
}

// Figure is one metric's samples, in the order of the rounds.
type Figure struct {
	Metric  Metric    `json:"metric"`
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"`
}

// Sample is one measurement.
type Sample struct {
	Key
	Metric Metric
	Value  float64
}

// Add files a sample under its row.
func (r *Results) Add(traits Traits, sample Sample) {
	row := r.row(sample.Key)
	if row == nil {
		row = &Row{Key: sample.Key, Traits: traits}
		r.Rows = append(r.Rows, row)
	}
	figure := row.figure(sample.Metric)
	if figure == nil {
		figure = &Figure{Metric: sample.Metric}
		row.Figures = append(row.Figures, figure)
	}
	figure.Samples = append(figure.Samples, sample.Value)
	figure.Median, figure.Min, figure.Max = Median(figure.Samples), slices.Min(figure.Samples), slices.Max(figure.Samples)
}

// Median returns the median of at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *Results) row(key Key) *Row {
	for _, row := range r.Rows {
		if row.Key == key {
			return row
		}
	}
	return nil
}

func (r *Row) figure(metric Metric) *Figure {
	for _, figure := range r.Figures {
		if figure.Metric == metric {
			return figure
		}
	}
	return nil
}

// median is NaN for what was not measured, and so is all that is computed from it.
func (r *Results) median(workload, system, phase string, metric Metric) float64 {
	if row := r.row(Key{workload, system, phase}); row != nil {
		if figure := row.figure(metric); figure != nil {
			return figure.Median
		}
	}
	return math.NaN()
}

// First returns a figure of the first round, or NaN.
func (r *Results) First(key Key, metric Metric) float64 {
	if row := r.row(key); row != nil {
		if figure := row.figure(metric); figure != nil {
			return figure.Samples[0]
		}
	}
	return math.NaN()
}

// FastestPeer returns the peer with the highest median of records per second,
// or "" and NaN if none was measured.
func (r *Results) FastestPeer(workload, phase string, mustSync bool) (system string, recordsPerSecond float64) {
	recordsPerSecond = math.NaN()
	for _, row := range r.Rows {
		if row.Workload != workload || row.Phase != phase || !row.Peer || mustSync && !row.Syncs {
			continue
		}
		if rate := r.median(workload, row.System, phase, RecordRate); system == "" || rate > recordsPerSecond {
			system, recordsPerSecond = row.System, rate
		}
	}
	return system, recordsPerSecond
}
