package report

// PairedPhases are those of the workload that sets plain listeners beside a build without security.
var PairedPhases = []string{"produce large batches", "produce single records", "produce single records as Kafka", "consume as Kafka"}

func tlsComparisons() []comparison {
	const ours, theirs, bound = "echolog-tls", "kafka-tls", 1.5
	return []comparison{
		{"keyed produce over TLS, 1 partition, to Kafka over TLS", "tls-keyed-1", "produce", Throughput, ours, theirs, bound},
		{"keyed produce over TLS, 100 partitions, to Kafka over TLS", "tls-keyed-100", "produce", Throughput, ours, theirs, bound},
		{"consume over TLS, to Kafka over TLS", "tls-reader", "consume", Throughput, ours, theirs, bound},
		{"broker CPU per GB produced over TLS, 100 partitions, to Kafka", "tls-keyed-100", "produce", ServerCPU, ours, theirs, 0},
		{"broker CPU per GB consumed over TLS, to Kafka", "tls-reader", "consume", ServerCPU, ours, theirs, 0},
	}
}

func (r *Results) plainTargets() (targets []Target) {
	for _, phase := range PairedPhases {
		targets = append(targets, atLeast(phase+" on a plain listener, to the build before security", r.median("plain", "echolog-paired", phase, ToBaseline), 0.97))
	}
	return targets
}
