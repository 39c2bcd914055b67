package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/echolog/echolog/bench/rawload"
	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

const (
	checkpointShape = "Lone requests of one 1 KiB record, and bare ZooKeeper writes of 1 KiB, in turn and 2 ms apart. The leader of the one replica is not the controller"
	zooKeeperShape  = "ZooKeeper's work for one partition of three replicas: under the loads of raw-1KiB and raw-unbatched, and then with none"

	// loneGap lets the checkpoint that follows an acks=1 request end before the next request.
	loneGap = 2 * time.Millisecond
)

var loneLoad = rawLoad{recordBytes: kibibyte, batchBytes: kibibyte, partitions: 1, connections: 1, batchesInFlight: 1}

func checkpointLatency(ctx context.Context, t *trial) error {
	single, err := openAwayFromController(ctx, t)
	if err != nil {
		return err
	}
	replicated, err := loneLoad.open(ctx, t, "replicated")
	if err != nil {
		return err
	}
	lone := func(log *rawLog, acks codec.Acks) func() error {
		return func() error { return log.fill(acks, trialPatience, 1) }
	}
	requests := []struct {
		phase string
		send  func() error
		meter *perf.Meter
	}{
		{"bare ZooKeeper write", t.server.Bare.Write, perf.NewMeter()},
		{"one replica, acks=1", lone(single, codec.AcksLeader), perf.NewMeter()},
		{"one replica, acks=all", lone(single, codec.AcksAll), perf.NewMeter()},
		{"three replicas, acks=all", lone(replicated, codec.AcksAll), perf.NewMeter()},
	}
	for end := time.Now().Add(2 * t.duration); time.Now().Before(end); {
		for _, request := range requests {
			time.Sleep(loneGap)
			began := time.Now()
			if err := request.send(); err != nil {
				return err
			}
			request.meter.Observe(time.Since(began), 0, 1)
		}
	}
	for _, request := range requests {
		t.recordLatency(request.phase, request.meter.Result().Latency)
	}
	return errors.Join(single.verify(ctx), replicated.verify(ctx))
}

// openAwayFromController returns a partition of one replica whose reports cross the network.
func openAwayFromController(ctx context.Context, t *trial) (*rawLog, error) {
	spread := loneLoad
	spread.partitions = len(t.server.Brokers)
	topic, err := spread.createTopic(ctx, t, client.TopicSpec{Name: "single", Replicas: 1})
	if err != nil {
		return nil, err
	}
	admin, err := t.server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := admin.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	controller := t.server.Cluster.Broker(cluster.Controller).Addr()
	away := slices.IndexFunc(topic.Partitions, func(p rawload.Partition) bool { return p.Address != controller })
	if away < 0 {
		return nil, errors.New("the controller leads every partition")
	}
	topic.Partitions = topic.Partitions[away : away+1]
	log := &rawLog{load: loneLoad, topic: topic}
	return log, log.connect(ctx, t)
}

func zooKeeperLoad(ctx context.Context, t *trial) error {
	duration := t.duration
	unbatched := loneLoad
	unbatched.connections = 64
	for _, phase := range []struct {
		name string
		load rawLoad
	}{{"batched", bulkLoad}, {"unbatched", unbatched}} {
		log, err := phase.load.open(ctx, t, phase.name)
		if err != nil {
			return err
		}
		elapsed, err := t.watchZooKeeper(ctx, phase.name, func() error { return log.fill(codec.AcksAll, duration, t.settings.MaxBytes) })
		if err != nil {
			return err
		}
		t.record(phase.name, report.RecordRate, float64(log.sent.Records)/elapsed.Seconds())
		if err := log.verify(ctx); err != nil {
			return err
		}
	}
	_, err := t.watchZooKeeper(ctx, "idle", func() error { return harness.Sleep(ctx, 2*duration) })
	return err
}

func (t *trial) watchZooKeeper(ctx context.Context, phase string, work func() error) (time.Duration, error) {
	before, err := readZooKeeperUsage(ctx, t.server.Cluster.ZooKeeper)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return 0, err
	}
	elapsed := time.Since(began)
	after, err := readZooKeeperUsage(ctx, t.server.Cluster.ZooKeeper)
	t.record(phase, report.StoreWrites, float64(after.transactions-before.transactions)/elapsed.Seconds())
	t.record(phase, report.StoreBytes, float64(after.writtenBytes-before.writtenBytes)/1e3/elapsed.Seconds())
	t.record(phase, report.StoreCPU, 100*(after.cpu-before.cpu).Seconds()/elapsed.Seconds())
	return elapsed, err
}

type zooKeeperUsage struct {
	// writtenBytes went to its log and its sockets.
	transactions, writtenBytes uint64
	cpu                        time.Duration
}

func readZooKeeperUsage(ctx context.Context, server *harness.ZooKeeper) (used zooKeeperUsage, err error) {
	status, err := server.Ask(ctx, "srvr")
	if err != nil {
		return used, err
	}
	if used.transactions, err = strconv.ParseUint(system.Field(status, "Zxid:"), 0, 64); err != nil {
		return used, fmt.Errorf("read ZooKeeper's last transaction id: %w", err)
	}
	process, err := procfs.NewProc(server.PID())
	if err != nil {
		return used, err
	}
	traffic, err := process.IO()
	if err != nil {
		return used, err
	}
	used.writtenBytes = traffic.WChar
	used.cpu, err = system.CPUTime(server.PID())
	return used, err
}
