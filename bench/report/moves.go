package report

func (r *Results) moveTargets() []Target {
	const cluster = "echolog-x3"
	return []Target{
		atMost("produce p99 during a rebalance at the default pace, to its usual value",
			r.median("move-paced", cluster, "rebalance", P99)/r.median("move-paced", cluster, "usual", P99), 2),
		atLeast("an unpaced move, to the ceiling", r.median("move-unpaced", cluster, "move", Throughput)/r.median("move-ceiling", "ceiling", "produce", Throughput), 0.7),
	}
}

func moveComparisons() []comparison {
	return []comparison{
		{"an unpaced move, to Kafka", "move-unpaced", "move", Throughput, "echolog-x3", "kafka-x3-tuned", 1},
		{"an unpaced move from cold disk, to Kafka", "move-unpaced", "cold move", Throughput, "echolog-x3", "kafka-x3-tuned", 1},
		{"an unpaced move, to Kafka that syncs", "move-unpaced", "move", Throughput, "echolog-x3", "kafka-x3-tuned-sync", 1},
	}
}
