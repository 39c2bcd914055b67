package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/storage"
)

// Sources is a running broker, as far as its metrics read it.
type Sources struct {
	Broker       *broker.Broker
	Reactor      *reactor.Reactor
	Core         *session.Core
	Groups       *group.Coordinator
	Transactions *transaction.Coordinator
	Dir          *storage.Dir
	BudgetBytes  int64
	Certificates func() []Certificate
}

// Watch adds the metrics that are read from sources at each scrape.
func (m *Metrics) Watch(sources Sources) {
	m.registry.MustRegister(collector{Sources: sources})
}

type collector struct{ Sources }

// Describe lists nothing, because the series come and go with topics and groups.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{Sources: c.Sources, out: out}
	s.connections()
	s.logins()
	s.cluster()
	s.replicas()
	s.groups()
	s.transactions()
	s.quotas()
	s.access()
	s.disk()
	s.moves()
	s.tls()
}

type scrape struct {
	Sources
	out chan<- prometheus.Metric
}

type series struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) series {
	return series{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) series {
	return series{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue}
}

func (s scrape) put(of series, value int64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(of.desc, of.kind, float64(value), labels...)
}

func count(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

func label(number int32) string { return strconv.Itoa(int(number)) }

var (
	connections        = gauge("echolog_connections", "Open client connections.")
	parkedConnections  = gauge("echolog_connections_parked", "Client connections that are not read, because they are over a quota, or their share of memory or of processor time.")
	refusedConnections = counter("echolog_connections_refused_total", "Connections refused at max-connections.")
	stalledConnections = counter("echolog_connections_stalled_total", "Connections closed because a frame or reply stopped moving.")
	requestsInFlight   = gauge("echolog_requests_in_flight", "Requests read and not yet answered.")
	requestPanics      = counter("echolog_request_panics_total", "Requests that met a bug in the broker. Each cost its connection.")
	slowedBatches      = counter("echolog_batches_slowed_total", "Compressed batches that were slowed, because their sender's batches cost too much to inflate.")
	polledFetches      = counter("echolog_fetches_polled_total", "Fetches that were answered empty and at once, for want of memory to wait in.")
	socketQueues       = gauge("echolog_socket_queued_bytes", "Replies that were written, and wait in the kernel for their readers.")
	memoryBudget       = gauge("echolog_memory_budget_bytes", "The broker's budget for records in memory.")
	memoryUsed         = gauge("echolog_memory_used_bytes", "What is held of each share of the budget.", "share")
)

func (s scrape) connections() {
	stats, sessions, used := s.Reactor.Stats(), s.Core.Stats(), s.Broker.MemoryUsed()
	s.put(connections, stats.Connections)
	s.put(parkedConnections, stats.ParkedConnections)
	s.put(refusedConnections, stats.RefusedConnections)
	s.put(stalledConnections, stats.Stalls)
	s.put(requestsInFlight, stats.RequestsInFlight)
	s.put(requestPanics, sessions.Panics)
	s.put(slowedBatches, sessions.SlowedBatches)
	s.put(polledFetches, sessions.PolledFetches)
	s.put(socketQueues, stats.QueuedBytes)
	s.put(memoryBudget, s.BudgetBytes)
	s.put(memoryUsed, stats.BudgetUsedBytes, "requests")
	s.put(memoryUsed, sessions.DecodedBytes, "decoded_requests")
	s.put(memoryUsed, used.TailBytes, "tail_cache")
	s.put(memoryUsed, used.FetchBytes, "fetch")
	s.put(memoryUsed, used.ReplicationBytes, "replication")
}

var (
	controllerActive   = gauge("echolog_controller_active", "1 on the broker that is the controller.")
	zookeeperConnected = gauge("echolog_zookeeper_connected", "1 while the broker is connected to its store; always on a single broker.")
	leaseValid         = gauge("echolog_zookeeper_lease_valid", "1 while the broker knows its session to be alive, and so may lead.")
	liveBrokers        = gauge("echolog_brokers", "Live brokers, as this one sees them.")
	featureLevel       = gauge("echolog_feature_level", "The cluster's feature level, as this broker sees it.")
	highestLevel       = gauge("echolog_feature_level_highest", "The highest feature level that this broker's release supports.")
	brokenLinks        = gauge("echolog_peer_links_broken", "Live brokers that this one cannot reach, or that cannot reach it.")
	underReplicated    = gauge("echolog_partitions_under_replicated", "Partitions of the cluster with a replica out of sync, as this broker sees them.")
	underMinISR        = gauge("echolog_partitions_under_min_isr", "Partitions of the cluster that cannot commit for lack of replicas in sync, as this broker sees them.")
	offline            = gauge("echolog_partitions_offline", "Partitions of the cluster with no leader, as this broker sees them.")
)

func (s scrape) cluster() {
	view := s.Broker.View()
	s.put(controllerActive, count(view.Controller == view.Self && s.Broker.Leased()))
	s.put(zookeeperConnected, count(s.Broker.Connected()))
	s.put(leaseValid, count(s.Broker.Leased()))
	s.put(liveBrokers, int64(len(view.Brokers)))
	s.put(featureLevel, int64(view.FeatureLevel))
	s.put(highestLevel, int64(feature.Highest))
	s.put(brokenLinks, int64(len(s.Broker.BrokenLinks())))
	var short, stalled, leaderless int64
	for _, topic := range view.Topics {
		for _, state := range topic.Partitions {
			short += count(state.UnderReplicated())
			stalled += count(len(state.ISR) < int(topic.Settings.MinISR))
			leaderless += count(state.Leader.ID == codec.NoBroker)
		}
	}
	s.put(underReplicated, short)
	s.put(underMinISR, stalled)
	s.put(offline, leaderless)
}

var (
	recordsIn  = counter("echolog_records_in_total", "Records that producers wrote to this broker as leader.", "topic")
	bytesIn    = counter("echolog_bytes_in_total", "Bytes of batches that producers wrote to this broker as leader.", "topic")
	recordsOut = counter("echolog_records_out_total", "Records sent to consumers.", "topic")
	bytesOut   = counter("echolog_bytes_out_total", "Bytes of batches sent to consumers.", "topic")
	logBytes   = gauge("echolog_log_bytes", "Size of this broker's logs.", "topic")

	queuedBatches  = gauge("echolog_writer_queue_batches", "Batches that wait for a partition's writer.")
	waitingAcks    = gauge("echolog_waiting_acks", "Written batches that wait for a sync or a commit.")
	faultyReplicas = gauge("echolog_replicas_faulty", "This broker's logs that are damaged or gone, or cannot be opened or written.")
	ledPartitions  = gauge("echolog_partitions_led", "Partitions that this broker leads.")

	startOffset   = gauge("echolog_partition_start_offset", "First readable offset. From the leader.", "topic", "partition")
	endOffset     = gauge("echolog_partition_end_offset", "Next offset to be written. From the leader.", "topic", "partition")
	highWatermark = gauge("echolog_partition_high_watermark", "Offsets below this are committed. From the leader.", "topic", "partition")
	isrSize       = gauge("echolog_partition_isr_size", "Replicas in sync. From the leader.", "topic", "partition")
	leaderEpoch   = gauge("echolog_partition_leader_epoch", "Rises at each election. From the leader.", "topic", "partition")
	followerLag   = gauge("echolog_partition_follower_lag_offsets", "How far a follower's synced end trails. From the leader.", "topic", "partition", "follower")
)

func (s scrape) replicas() {
	type topicTotals struct {
		replica.Traffic
		logBytes int64
	}
	topics := make(map[string]topicTotals)
	var queued, waiting, faulty, led int64
	var repair repairTotals
	cluster := s.Broker.Cluster()
	for id, p := range cluster.Partitions {
		status := p.Status()
		totals := topics[status.Topic]
		totals.RecordsIn += status.RecordsIn
		totals.BytesIn += status.BytesIn
		totals.RecordsOut += status.RecordsOut
		totals.BytesOut += status.BytesOut
		totals.logBytes += status.Bytes
		topics[status.Topic] = totals
		queued += int64(status.QueuedBatches)
		waiting += int64(status.WaitingAcks)
		faulty += count(status.Faulty)
		repair.add(&status)
		if status.Err == nil {
			led++
			s.ledPartition(&status, label(id.Index), cluster.Self.ID)
		}
	}
	for topic, totals := range topics {
		s.put(recordsIn, totals.RecordsIn, topic)
		s.put(bytesIn, totals.BytesIn, topic)
		s.put(recordsOut, totals.RecordsOut, topic)
		s.put(bytesOut, totals.BytesOut, topic)
		s.put(logBytes, totals.logBytes, topic)
	}
	s.put(queuedBatches, queued)
	s.put(waitingAcks, waiting)
	s.put(faultyReplicas, faulty)
	s.put(ledPartitions, led)
	s.repair(repair)
}

func (s scrape) ledPartition(status *replica.Status, partition string, self int32) {
	s.put(startOffset, status.StartOffset, status.Topic, partition)
	s.put(endOffset, status.EndOffset, status.Topic, partition)
	s.put(highWatermark, status.HighWatermark, status.Topic, partition)
	s.put(isrSize, int64(status.ISRSize), status.Topic, partition)
	s.put(leaderEpoch, int64(status.LeaderEpoch), status.Topic, partition)
	for _, lag := range status.Lags {
		if lag.Broker != self && lag.Offsets >= 0 {
			s.put(followerLag, lag.Offsets, status.Topic, partition, label(lag.Broker))
		}
	}
}
