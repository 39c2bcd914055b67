package report

import (
	"fmt"
	"math"
	"slices"
)

// Target is a figure and the bound that it should keep. Either is NaN if the run
// lacks a row that it needs.
type Target struct {
	Name    string
	Figure  float64
	Bound   float64
	AtLeast bool
}

// Measured reports whether the run has all that the target needs.
func (t Target) Measured() bool { return !math.IsNaN(t.Figure) && !math.IsNaN(t.Bound) }

// Met reports whether the figure was measured and keeps its bound.
func (t Target) Met() bool {
	if t.AtLeast {
		return t.Figure >= t.Bound
	}
	return t.Figure <= t.Bound
}

func atLeast(name string, figure, bound float64) Target { return Target{name, figure, bound, true} }
func atMost(name string, figure, bound float64) Target  { return Target{name, figure, bound, false} }

// Targets computes every target from the medians. A run that lacks some trials
// gives only the targets that it measured.
func (r *Results) Targets() []Target {
	targets := slices.Concat(r.kafkaTargets(), r.plainTargets(), r.syncTargets(), r.ceilingTargets(), r.peerTargets(), r.scaleTargets(), r.memoryTargets(), r.clusterTargets(), r.mirrorTargets(), r.moveTargets())
	if len(r.Missing) > 0 {
		targets = slices.DeleteFunc(targets, func(t Target) bool { return !t.Measured() })
	}
	return targets
}

func (r *Results) ratio(workload, system, other, phase string, metric Metric) float64 {
	return r.median(workload, system, phase, metric) / r.median(workload, other, phase, metric)
}

func (r *Results) ceilingTargets() []Target {
	const raw = "raw-1KiB"
	return []Target{
		atLeast("produce, 1 KiB, to the ceiling", r.ratio(raw, "echolog", "ceiling", "produce", Throughput), 0.8),
		atLeast("consume, 1 KiB, to the read ceiling", r.ratio(raw, "echolog", "ceiling", "consume", Throughput), 0.7),
		atLeast("the load generator into a sink, to the ceiling", r.ratio(raw, "sink", "ceiling", "produce", Throughput), 1.2),
		atMost("broker CPU per byte produced, Kafka protocol to native", r.ratio(raw, "echolog-kafka", "echolog", "produce", ServerCPU), 1.25),
		atMost("broker CPU per byte consumed, Kafka protocol to native", r.ratio(raw, "echolog-kafka", "echolog", "consume", ServerCPU), 1.25),
	}
}

func (r *Results) peerTargets() []Target {
	var targets []Target
	for _, size := range []string{"100B", "1KiB"} {
		for _, phase := range []string{"produce", "consume"} {
			peer, rate := r.FastestPeer("client-"+size, phase, false)
			nearCeiling := 0.8 * r.median("raw-"+size, "ceiling", phase, RecordRate) / rate
			targets = append(targets, atLeast(fmt.Sprintf("%s, %s, to the fastest peer (%s)", phase, size, peer),
				r.median("client-"+size, "echolog", phase, RecordRate)/rate, min(3, nearCeiling)))
		}
	}
	replicated, replicatedRate := r.FastestPeer("client-replicated", "produce", false)
	unbatched, unbatchedRate := r.FastestPeer("client-unbatched", "produce", true)
	// Only the fastest peer that syncs runs the latency workload.
	prompt, _ := r.FastestPeer("latency", "produce to consume", true)
	return append(targets,
		atLeast(fmt.Sprintf("three replicas, to JetStream's fastest with three (%s)", replicated),
			r.median("client-replicated", "echolog-x3", "produce", RecordRate)/replicatedRate, 5),
		atLeast(fmt.Sprintf("64 connections, one record per request, to the fastest peer that syncs (%s)", unbatched),
			r.median("client-unbatched", "echolog", "produce", RecordRate)/unbatchedRate, 1),
		atMost(fmt.Sprintf("p99 from produce to consume, to the fastest peer that syncs (%s)", prompt),
			r.ratio("latency", "echolog", prompt, "produce to consume", P99), 1),
	)
}

func (r *Results) scaleTargets() []Target {
	stored := func(amount, phase string, metric Metric) float64 {
		return r.median("stored-"+amount, "echolog", phase, metric)
	}
	return []Target{
		atLeast(fmt.Sprintf("1,000 partitions, to a ceiling with as many files (%s of the rate with 16)",
			number(r.median("raw-1000-partitions", "echolog", "produce", Throughput)/r.median("raw-16-partitions", "echolog", "produce", Throughput))),
			r.ratio("raw-1000-partitions", "echolog", "ceiling", "produce", Throughput), 0.7),
		atMost("slowdown of produce with ten times the data", stored("1x", "produce", Throughput)/stored("10x", "produce", Throughput), 1.2),
		atMost("restart with ten times the data, ms", stored("10x", "restart", Elapsed), 1.2*stored("1x", "restart", Elapsed)+100),
		atMost("disk use under retention, last third to middle third",
			r.median("retention", "echolog", "last third", PeakDisk)/r.median("retention", "echolog", "middle third", PeakDisk), 1.2),
		atMost("start after ten times the commits",
			r.median("commits", "echolog", "restart after all", Elapsed)/r.median("commits", "echolog", "restart after a tenth", Elapsed), 2),
	}
}

func (r *Results) memoryTargets() []Target {
	return []Target{
		atMost("allocations per record produced", r.median("raw-1KiB", "echolog", "produce", Allocations), 0.05),
		atMost("resident when idle, MB", r.median("idle", "echolog", "no connections", Resident), 40),
		atMost("resident with 5,000 idle connections, MB", r.median("idle", "echolog", "5,000 connections", Resident), 100),
		atMost("heap under load, MB", r.median("heap", "echolog", "acks=all", PeakHeap), 300),
		atMost("heap under an acks=0 flood, MB", r.median("heap", "echolog", "acks=0", PeakHeap), 300),
	}
}

func (r *Results) clusterTargets() []Target {
	const cluster = "echolog-x3"
	lone := func(phase string) float64 { return r.median("checkpoint", cluster, phase, P50) }
	inTime := func(name, workload, system, phase string) Target {
		return atMost(name, r.median(workload, system, phase, Elapsed), r.median(workload, system, phase, Allowed))
	}
	return []Target{
		atLeast("three replicas to one", r.ratio("raw-1KiB", cluster, "echolog", "produce", Throughput), 0.25),
		atMost("latency that the checkpoint adds, in bare ZooKeeper writes",
			(lone("one replica, acks=all")-lone("one replica, acks=1"))/lone("bare ZooKeeper write"), 2),
		atMost("ZooKeeper writes per second when idle", r.median("zookeeper", cluster, "idle", StoreWrites), 0),
		inTime("writes resume after a kill, 1 partition, ms", "failover-1", cluster, "writes resume"),
		inTime("writes resume after a kill, 1,000 partitions, ms", "failover-1000", cluster, "writes resume"),
		inTime("partitions flow after a member joins, ms", "rebalance", "echolog", "join"),
		inTime("partitions flow after a member leaves, ms", "rebalance", "echolog", "leave"),
	}
}

// syncTargets bound what syncing costs.
func (r *Results) syncTargets() []Target {
	targets := []Target{atLeast("sustained produce to one partition, to the ceiling", r.ratio("sustained", "echolog", "ceiling-direct", "produce", Throughput), 0.8)}
	for _, replicas := range replications {
		for _, load := range keyedLoads[1:] {
			on := "echolog" + replicas.name
			targets = append(targets, atLeast(fmt.Sprintf("keyed produce, %s, %s, on disk to on tmpfs", load.words, replicas.words),
				r.ratio(load.name, on, on+"-tmpfs", "produce", Throughput), 0.8))
		}
	}
	for _, load := range []variant{{"paced-100", "100 partitions"}, {"paced-1000", "1,000 partitions"}} {
		targets = append(targets, atMost(fmt.Sprintf("p50 at 10,000 records/s, %s, within 1.5 times that on tmpfs plus 1, ms", load.words),
			r.median(load.name, "echolog-x3", endToEnd, P50), 1.5*r.median(load.name, "echolog-x3-tmpfs", endToEnd, P50)+1))
	}
	syncs := func(workload string) float64 { return r.median(workload, "echolog-x3", endToEnd, Syncs) }
	return append(targets, atMost("syncs per second at 10,000 records/s, 1,000 partitions to one", syncs("paced-1000")/syncs("paced-1"), 2))
}
