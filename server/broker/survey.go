package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

// surveyTimeout is how long a broker has to tell its usage. It outlasts diskSpaceTimeout.
const surveyTimeout = 3 * time.Second

// survey is a view, and what its brokers said of their disks and moves.
type survey struct {
	*zkmeta.View
	// usage lacks the brokers that did not answer.
	usage map[int32]codec.Usage
	// logs has each partition's largest replica, with its leader's progress.
	logs map[codec.PartitionID]codec.LogUsage
}

func (b *Broker) survey(ctx context.Context, request codec.UsageRequest) (*survey, error) {
	if err := b.SyncView(ctx); err != nil {
		return nil, err
	}
	s := &survey{View: b.View(), usage: map[int32]codec.Usage{}, logs: map[codec.PartitionID]codec.LogUsage{}}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, broker := range s.Brokers {
		asking.Go(func() {
			if usage, err := b.askUsage(ctx, broker, request); err == nil {
				mu.Lock()
				defer mu.Unlock()
				s.add(broker.ID, usage)
			}
		})
	}
	asking.Wait()
	return s, nil
}

func (s *survey) add(broker int32, usage codec.Usage) {
	for _, log := range usage.Logs {
		known := s.logs[log.PartitionID]
		if log.Bytes = max(log.Bytes, known.Bytes); log.Move == nil {
			log.Move = known.Move
		}
		s.logs[log.PartitionID] = log
	}
	usage.Logs = nil
	s.usage[broker] = usage
}

func (b *Broker) askUsage(ctx context.Context, broker zkmeta.Broker, request codec.UsageRequest) (codec.Usage, error) {
	if broker.ID == b.config.Self.ID {
		return peerHandler{b}.Usage(ctx, request)
	}
	c, err := b.dial(ctx, broker)
	if err != nil {
		return codec.Usage{}, err
	}
	defer c.Close()
	return c.Usage(request)
}

// Usage describes this broker's disk and moves.
func (h peerHandler) Usage(ctx context.Context, request codec.UsageRequest) (usage codec.Usage, err error) {
	if usage.FreeBytes, usage.TotalBytes, err = h.broker.DiskSpace(ctx); err != nil {
		return usage, err
	}
	usage.MoveBytesPerSecond = h.broker.MoveTotals().BytesPerSecond
	for id, p := range h.broker.Cluster().Partitions {
		status := p.Status()
		if usage.Bytes += status.Bytes; request.AllLogs || status.Move != nil {
			usage.Logs = append(usage.Logs, codec.LogUsage{PartitionID: id, Bytes: status.Bytes, Move: status.Move})
		}
	}
	return usage, nil
}

// surveyed is one partition of a survey.
type surveyed struct {
	topic string
	index int32
	state *tree.PartitionState
	log   codec.LogUsage
}

// partitions goes by topic name, then by index.
func (s *survey) partitions(yield func(surveyed) bool) {
	for _, name := range slices.Sorted(maps.Keys(s.Topics)) {
		topic := s.Topics[name]
		for i := range topic.Partitions {
			if !yield(surveyed{name, int32(i), &topic.Partitions[i], s.logs[codec.PartitionID{Topic: topic.ID, Index: int32(i)}]}) {
				return
			}
		}
	}
}

// brokerLoads is a BrokerLoad for each broker that is live, drained or counted.
type brokerLoads struct {
	survey *survey
	byID   map[int32]*codec.BrokerLoad
}

func (s *survey) newLoads() brokerLoads {
	loads := brokerLoads{s, map[int32]*codec.BrokerLoad{}}
	for _, id := range slices.Concat(slices.Collect(maps.Keys(s.Brokers)), s.Directives.Drained) {
		loads.of(id)
	}
	return loads
}

func (l brokerLoads) of(id int32) *codec.BrokerLoad {
	if l.byID[id] == nil {
		broker, live := l.survey.Brokers[id]
		load := &codec.BrokerLoad{ID: id, Rack: broker.Rack, Live: live, Drained: l.survey.Directives.Bars(id), FreeBytes: codec.Unknown, TotalBytes: codec.Unknown}
		if usage, answered := l.survey.usage[id]; answered {
			load.FreeBytes, load.TotalBytes = usage.FreeBytes, usage.TotalBytes
		}
		l.byID[id] = load
	}
	return l.byID[id]
}

func (l brokerLoads) list() []codec.BrokerLoad {
	var loads []codec.BrokerLoad
	for _, id := range slices.Sorted(maps.Keys(l.byID)) {
		loads = append(loads, *l.byID[id])
	}
	return loads
}
