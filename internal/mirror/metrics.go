package mirror

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("echolog_mirror_"+name, help, labels, nil)
}

var (
	lagMetric     = describe("lag_offsets", "Committed offsets of the source that the target lacks.", "topic", "partition")
	missedMetric  = describe("missed_offsets_total", "Offsets that the source removed before they were copied.", "topic")
	refusedMetric = describe("topic_refused", "1 if the mirror has stopped copying the topic.", "topic")
	groupMetric   = describe("group_state", "1 for the state that a group is in.", "group", "state")
	recordsMetric = describe("records_total", "Records that this run has copied.")
	bytesMetric   = describe("bytes_total", "Bytes of the batches that this run has copied.")
	silenceMetric = describe("source_silent_seconds", "Time since the source last gave its metadata. The lag is no newer.")
	heldMetric    = describe("held_bytes", "Batches that wait for the target.")
)

// Describe is part of prometheus.Collector.
func (m *Mirror) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{lagMetric, missedMetric, refusedMetric, groupMetric, recordsMetric, bytesMetric, silenceMetric, heldMetric} {
		out <- desc
	}
}

// Collect is part of prometheus.Collector.
func (m *Mirror) Collect(out chan<- prometheus.Metric) {
	for _, metric := range m.metrics() {
		out <- metric
	}
}

func (m *Mirror) metrics() (all []prometheus.Metric) {
	add := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		// A source may have a name that is not UTF-8, which no label can be.
		if metric, err := prometheus.NewConstMetric(desc, kind, value, labels...); err == nil {
			all = append(all, metric)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	add(recordsMetric, prometheus.CounterValue, float64(m.records))
	add(bytesMetric, prometheus.CounterValue, float64(m.bytes))
	add(silenceMetric, prometheus.GaugeValue, time.Since(m.surveyedAt).Seconds())
	add(heldMetric, prometheus.GaugeValue, float64(m.budget.UsedBytes()))
	for name, t := range m.topics {
		var missed, refused float64
		for _, p := range t.partitions {
			missed += float64(p.missedOffsets)
			if p.sourceEnd >= 0 {
				add(lagMetric, prometheus.GaugeValue, float64(p.lag()), name, strconv.Itoa(int(p.index)))
			}
		}
		if t.refusal != nil {
			refused = 1
		}
		add(missedMetric, prometheus.CounterValue, missed, name)
		add(refusedMetric, prometheus.GaugeValue, refused, name)
	}
	for name, g := range m.groups {
		add(groupMetric, prometheus.GaugeValue, 1, name, g.state)
	}
	return all
}
