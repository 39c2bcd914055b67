package report

// mirrorTargets has none for a quick run, which leaves that workload out.
func (r *Results) mirrorTargets() (targets []Target) {
	if r.Settings.Quick {
		return nil
	}
	for _, phase := range []string{"1 KiB", "200 B in LZ4"} {
		targets = append(targets, atLeast("mirror from Kafka, "+phase+", to MirrorMaker 2", r.ratio("mirror", "echolog-mirror", "mirrormaker", phase, Throughput), 2))
	}
	return targets
}
