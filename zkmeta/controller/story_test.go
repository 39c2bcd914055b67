package controller_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

// story drives the rules against a copy of the tree, one step at a time.
type story struct {
	t       require.TestingT
	now     time.Time
	nodes   tree.Nodes
	catalog *tree.Catalog
	rules   *controller.Controller
	live    map[int32]codec.Member
	// logs answer probes. A broker without one stays silent.
	logs map[int32]replicaLog

	write   []tree.Op
	probes  []controller.ProbeRequest
	wakeAt  time.Time
	answers map[uint64]controller.Answer
	writes  [][]tree.Op
	applied []int32 // brokers that were told to salvage
	last    uint64  // of ids and broker epochs
}

// replicaLog is a log with the given epochs that ends at end.
type replicaLog struct {
	start, end   int64
	epochs       []codec.EpochStart
	damage       []codec.OffsetRange
	reluctant    bool
	unreadable   bool
	incomplete   bool
	partial      bool
	lowestMinISR int32
	placement    *codec.Placement
}

// logOf takes pairs of epoch and first offset.
func logOf(end int64, pairs ...int64) replicaLog {
	log := replicaLog{end: end}
	for pair := range slices.Chunk(pairs, 2) {
		log.epochs = append(log.epochs, codec.EpochStart{Epoch: int32(pair[0]), Offset: pair[1]})
	}
	return log
}

func (l replicaLog) damaged(from, until int64) replicaLog {
	l.damage = []codec.OffsetRange{{From: from, Until: until}}
	return l
}

func (l replicaLog) epochBefore(offset int64) int32 {
	epoch := codec.NoEpoch
	for _, start := range l.epochs {
		if start.Offset < offset {
			epoch = start.Epoch
		}
	}
	return epoch
}

func (l replicaLog) answer(self codec.Member, probe codec.Probe) codec.ProbeResult {
	if l.unreadable {
		return codec.ProbeResult{Partition: probe.Partition, Replica: self, Checkpoint: probe.Checkpoint, Fault: "input/output error"}
	}
	result := codec.ProbeResult{
		Partition: probe.Partition, Replica: self, Checkpoint: probe.Checkpoint, Epochs: l.epochs, Reluctant: l.reluctant, LowestMinISR: l.lowestMinISR, Partial: l.partial,
		Holds: l.end >= probe.Checkpoint.Offset && l.epochBefore(probe.Checkpoint.Offset) == probe.Checkpoint.Epoch,
		Log:   codec.Checkpoint{Offset: l.end, Epoch: l.epochBefore(l.end), StartOffset: l.start},
	}
	if l.placement != nil && l.placement.Generation > probe.Generation {
		result.Later = l.placement
	}
	if l.damage != nil && probe.Salvage == codec.SalvageNone {
		result.Fault = "damage in 0.log at byte 77"
	} else if l.damage != nil {
		result.Lost, result.AsidePath, result.Incomplete = l.damage, "aside", l.incomplete
	}
	return result
}

func newStory(t require.TestingT, brokers int32) *story {
	s := &story{
		t: t, now: time.Unix(1_800_000_000, 0), nodes: tree.Nodes{}, catalog: tree.NewCatalog(),
		live: map[int32]codec.Member{}, logs: map[int32]replicaLog{}, answers: map[uint64]controller.Answer{},
	}
	require.NoError(t, s.nodes.Apply(tree.Bootstrap(tree.Cluster{ID: "story", FeatureLevel: feature.Highest})))
	for id := range brokers {
		s.last++
		s.live[id+1], s.logs[id+1] = codec.Member{ID: id + 1, Epoch: int64(s.last)}, replicaLog{}
	}
	s.newController()
	return s
}

func (s *story) newController() {
	if s.rules != nil {
		s.step(controller.Deposed{Cause: errors.New("replaced")})
	}
	var err error
	s.rules, err = controller.Load(s.nodes, 3)
	require.NoError(s.t, err)
	s.write, s.probes = nil, nil
	s.announce()
}

func (s *story) announce() {
	s.step(controller.BrokersChanged{Live: slices.Collect(maps.Values(s.live))})
}

func (s *story) kill(ids ...int32) {
	for _, id := range ids {
		delete(s.live, id)
	}
	s.announce()
}

func (s *story) start(id int32, log replicaLog) {
	s.last++
	s.live[id], s.logs[id] = codec.Member{ID: id, Epoch: int64(s.last)}, log
	s.announce()
}

func (s *story) step(event controller.Event) {
	effects := s.rules.Step(s.now, event)
	if len(effects.Write) > 0 {
		require.Empty(s.t, s.write, "a second write in flight")
		s.write = effects.Write
	}
	for _, request := range effects.Probes {
		require.Equal(s.t, s.live[request.To.ID], request.To, "a probe of a broker that has left")
	}
	s.probes, s.wakeAt = append(s.probes, effects.Probes...), effects.WakeAt
	for _, answer := range effects.Answers {
		require.NotContains(s.t, s.answers, answer.ID, "answered twice")
		s.answers[answer.ID] = answer
	}
}

// store commits the write in flight, and checks that any broker could read the result.
func (s *story) store() {
	require.NoError(s.t, s.nodes.Apply(s.write))
	for _, op := range s.write {
		s.catalog.Put(op.Path, op.Data)
	}
	_, err := s.catalog.Decode()
	require.NoError(s.t, err)
	s.writes, s.write = append(s.writes, s.write), nil
}

func (s *story) commit() {
	s.store()
	s.step(controller.Written{})
}

func (s *story) answerProbe() {
	request := s.probes[0]
	s.probes = s.probes[1:]
	event := controller.Probed{ID: request.ID}
	if log, answers := s.logs[request.To.ID]; answers && s.live[request.To.ID] == request.To {
		for _, probe := range request.Probes {
			event.Results = append(event.Results, log.answer(request.To, probe))
			if probe.Salvage == codec.SalvageApply {
				s.applied = append(s.applied, request.To.ID)
			}
		}
	}
	s.step(event)
}

// drain carries out writes and probes until there are none, with no time passing.
func (s *story) drain() {
	for len(s.write)+len(s.probes) > 0 {
		if len(s.write) > 0 {
			s.commit()
		} else {
			s.answerProbe()
		}
	}
}

func (s *story) wait(span time.Duration) {
	end := s.now.Add(span)
	for s.drain(); !s.wakeAt.IsZero() && !s.wakeAt.After(end); s.drain() {
		s.now = s.wakeAt
		s.step(controller.Woke{})
	}
	s.now = end
}

func (s *story) send(request codec.ControlRequest) uint64 {
	s.last++
	s.step(controller.Requested{ID: s.last, Request: request})
	return s.last
}

func (s *story) await(id uint64) controller.Answer {
	s.drain()
	require.Contains(s.t, s.answers, id)
	return s.answers[id]
}

func (s *story) ask(request codec.ControlRequest) (codec.ControlReply, error) {
	answer := s.await(s.send(request))
	return answer.Reply, answer.Err
}

func (s *story) creation(name string, partitions, replicas int32) codec.ControlRequest {
	s.last++
	id := codec.TopicID{1, byte(s.last), byte(s.last >> 8)}
	return codec.ControlRequest{CreateTopic: &codec.CreateTopicRequest{Name: name, Partitions: partitions, Replicas: replicas, ID: id}}
}

func (s *story) create(name string, partitions, replicas int32) *tree.Topic {
	_, err := s.ask(s.creation(name, partitions, replicas))
	require.NoError(s.t, err)
	return s.topic(name)
}

func (s *story) topic(name string) *tree.Topic { return s.catalog.Topics()[name] }

// Most stories are about the first partition of the topic "orders".
func (s *story) state() tree.PartitionState { return s.topic("orders").Partitions[0] }

func (s *story) isr() []int32 { return s.topic("orders").Metadata().Partitions[0].ISR }

func (s *story) checkpoint() codec.Checkpoint {
	path := tree.CheckpointsPath(s.topic("orders").ID, 0)
	page, err := tree.DecodeCheckpoints(path, s.nodes[path])
	require.NoError(s.t, err)
	return page[0]
}

// leaderReport is the stored leader's report of a watermark in its own epoch.
func (s *story) leaderReport(offset int64) codec.Report {
	state := s.state()
	return codec.Report{
		Partition: codec.PartitionID{Topic: s.topic("orders").ID}, Leader: state.Leader, LeaderEpoch: state.LeaderEpoch,
		Watermark: codec.Checkpoint{Offset: offset, Epoch: state.LeaderEpoch}, ISRVersion: state.ISRVersion,
	}
}

func (s *story) sendReport(reports ...codec.Report) uint64 {
	s.last++
	s.step(controller.Reported{ID: s.last, Reports: reports})
	return s.last
}

func (s *story) report(report codec.Report) codec.Confirmation {
	return s.await(s.sendReport(report)).Confirmations[0]
}

// tenCommitted has "orders" on brokers 1, 2 and 3, led by 1, with ten records everywhere.
func tenCommitted(t *testing.T) *story {
	s := newStory(t, 3)
	require.Equal(t, []int32{1, 2, 3}, s.create("orders", 1, 3).Partitions[0].Replicas)
	for id := range s.logs {
		s.logs[id] = logOf(10, 0, 0)
	}
	s.report(s.leaderReport(10))
	return s
}
