package workload

import (
	"slices"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
)

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
)

// plan lists the workloads in the order of a round.
func plan(results *report.Results, extra []system.System) []*workload {
	return slices.Concat(sustainedPlan(results), briefPlan(results, extra))
}

// sustainedPlan lists the workloads with long phases. Kafka comes first, since it sets a pace.
func sustainedPlan(results *report.Results) []*workload {
	var (
		single  = []system.System{system.Kafka, system.EchoLog}
		triple  = []system.System{system.Kafka3, system.EchoLog3}
		overTLS = []system.System{system.KafkaTLS, system.EchoLogTLS}
		both    = slices.Concat(single, triple)
		every   = slices.Concat(both, []system.System{system.KafkaSync, system.Kafka3Sync, system.EchoLogInMemory, system.EchoLog3InMemory})
	)
	return []*workload{
		keyedProduce(1, both...),
		keyedProduce(100, every...),
		javaProduce(100, both...),
		paced(1, system.EchoLog3),
		paced(100, system.Kafka3, system.EchoLog3, system.EchoLog3InMemory),
		pacedByKafka(results, triple...),
		tailReader(single...),
		lateReader(single...),
		transactions(mostTransactors, both...),
		transactions(1, both...),
		produceOverTLS(1, overTLS...),
		produceOverTLS(100, overTLS...),
		consumeOverTLS(overTLS...),
		mirroring(results),
		sustainedRaw(system.EchoLog, system.CeilingDirect),
		unpacedMove(system.Kafka3Moving, system.Kafka3MovingSync, system.EchoLog3),
		// The largest topics come last, as a server takes long to get over one.
		paced(1000, system.EchoLog3, system.EchoLog3InMemory),
		keyedProduce(1000, every...),
	}
}

func briefPlan(results *report.Results, extra []system.System) []*workload {
	var (
		echolog       = []system.System{system.EchoLog}
		cluster       = []system.System{system.EchoLog3}
		besideCeiling = []system.System{system.Ceiling, system.EchoLog}
		syncingPeers  = []system.System{system.JetStreamSync, system.JetStreamSyncAtomic, system.Redis}
		everyClient   = slices.Concat(
			[]system.System{system.EchoLog, system.EchoLogKafka, system.JetStream, system.JetStreamFast, system.RabbitMQ}, syncingPeers, extra)
		// With a sync for each record, one window of small records takes many phases to drain.
		batchingClients = slices.DeleteFunc(slices.Clone(everyClient), func(on system.System) bool { return on.Name == system.JetStreamSync.Name })
	)
	latency := &latencyLoad{results: results}
	return []*workload{
		rawLoad{recordBytes: kibibyte, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 32, consume: true, cold: true}.
			on("raw-1KiB", system.Sink, system.Ceiling, system.EchoLog, system.EchoLogKafka, system.EchoLog3),
		rawLoad{recordBytes: 100, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 32, consume: true}.on("raw-100B", besideCeiling...),
		rawLoad{recordBytes: 64 * kibibyte, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 32, consume: true}.on("raw-64KiB", besideCeiling...),
		rawLoad{text: true, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 32, consume: true}.on("raw-text", besideCeiling...),
		rawLoad{recordBytes: kibibyte, batchBytes: 64 * kibibyte, partitions: 16, connections: 8, batchesInFlight: 32}.on("raw-16-partitions", besideCeiling...),
		rawLoad{recordBytes: kibibyte, batchBytes: 64 * kibibyte, partitions: 1000, connections: 8, batchesInFlight: 32}.on("raw-1000-partitions", besideCeiling...),
		rawLoad{recordBytes: kibibyte, batchBytes: 64 * kibibyte, partitions: 1, connections: 64, batchesInFlight: 2}.on("raw-64-connections", besideCeiling...),
		rawLoad{recordBytes: kibibyte, batchBytes: 4 * kibibyte, partitions: 1, connections: 5000, batchesInFlight: 1}.on("raw-5000-connections", besideCeiling...),
		rawLoad{recordBytes: kibibyte, batchBytes: kibibyte, partitions: 1, connections: 64, batchesInFlight: 1}.
			on("raw-unbatched", system.Sink, system.Ceiling, system.EchoLog),

		batched(kibibyte).on("client-1KiB", everyClient...),
		batched(100).on("client-100B", batchingClients...),
		batched(kibibyte).on("client-replicated", system.EchoLog3, system.JetStream3, system.JetStream3Fast, system.JetStream3SyncAtomic),
		clientLoad{recordBytes: kibibyte, batchBytes: kibibyte, clients: 64, inFlightBytes: 64 * kibibyte}.
			on("client-unbatched", system.EchoLog, system.JetStreamSync, system.Redis),
		{name: "plain", shape: pairedShape, systems: []system.System{system.EchoLogPaired}, run: besideBaseline, once: true},
		{name: "tail", shape: tailShape, systems: echolog, run: consumeAtTail},
		{name: "latency", shape: latencyShape, systems: slices.Concat(echolog, syncingPeers), run: latency.alone, needs: latency.needs, admits: latency.admits},
		{name: "latency-cold-reader", shape: coldReaderShape, systems: echolog, run: latency.besideColdReader, needs: latency.needs},

		{name: "idle", shape: idleShape, systems: echolog, run: idleMemory},
		{name: "heap", shape: heapLoad.shape(), systems: echolog, run: heapUnderLoad},
		{name: "stored-1x", shape: storedShape("an eighth of a phase's bytes"), systems: echolog, run: withStored(1)},
		{name: "stored-10x", shape: storedShape("ten times as much"), systems: echolog, run: withStored(10)},
		{name: "retention", shape: retentionShape, systems: echolog, run: diskUnderRetention},
		{name: "rebalance", shape: rebalanceShape, systems: echolog, run: rebalance},
		{name: "commits", shape: commitsShape, systems: echolog, run: restartAfterCommits, once: true},

		moveCeiling.on("move-ceiling", system.Ceiling),
		pacedMove(system.EchoLog3),
		{name: "checkpoint", shape: checkpointShape, systems: cluster, run: checkpointLatency},
		{name: "zookeeper", shape: zooKeeperShape, systems: cluster, run: zooKeeperLoad},
		{name: "failover-1", shape: failoverShape, systems: cluster, run: failover(1)},
		{name: "failover-1000", shape: failoverShape, systems: cluster, run: failover(1000)},
	}
}
