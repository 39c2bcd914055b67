package transaction

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/stack"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction/rules"
)

const (
	// markTime is how long a broker waits for its markers to commit. Then it reports
	// those that have, and is asked again for the others.
	markTime = 2 * time.Second
	// overdueTime is when the log tells of a marker that does not arrive.
	overdueTime = 30 * time.Second
)

// deliver sends a marker until every participant has it, or the machine ends. Each
// transaction has its own goroutine, so a partition that is offline holds up only its own.
func (m *machine) deliver(ctx context.Context, delivery rules.Delivery) {
	stack.Grow()
	c, left := m.coordinator, delivery.To
	marker := delivery.Marker
	marker.CoordinatorEpoch = m.out.LeaderEpoch()
	began, warned := time.Now(), false
	for retry := (backoff{}); ctx.Err() == nil; {
		changed := c.broker.ViewChanged()
		round := c.mark(ctx, marker, left)
		if len(round.done)+len(round.absent) > 0 {
			m.out.Post(func() {
				m.step(0, rules.Marked{TransactionalID: delivery.TransactionalID, Marker: delivery.Marker, Done: round.done, Absent: round.absent})
			})
		}
		if left = round.left; len(left) == 0 {
			return
		}
		if !warned && time.Since(began) > overdueTime {
			warned = true
			m.out.Logger.Warn("a transaction cannot end until its partitions and groups take its marker; see: echolog transaction describe",
				"transactional_id", delivery.TransactionalID, "waiting_for", len(left), "error", round.failure)
		}
		retry.wait(ctx, changed)
	}
}

// A round is what became of one try at each participant.
type round struct {
	mutex              sync.Mutex
	done, absent, left []codec.Participant
	failure            error
}

func (r *round) note(p codec.Participant, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err == nil {
		r.done = append(r.done, p)
	} else {
		r.left, r.failure = append(r.left, p), err
	}
}

// mark makes one call to each leader, all at once.
func (c *Coordinator) mark(ctx context.Context, marker codec.Marker, participants []codec.Participant) *round {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cluster, isCurrent := c.broker.Cluster(), false
	// A topic is absent only on the word of a view that is newer than the transaction.
	if slices.ContainsFunc(participants, func(p codec.Participant) bool { return isAbsent(cluster, p) }) {
		isCurrent = c.broker.SyncView(ctx) == nil
		cluster = c.broker.Cluster()
	}
	result, byLeader := new(round), make(map[int32][]codec.Participant)
	for _, p := range participants {
		switch leader, err := hostOf(cluster, p); {
		case isCurrent && isAbsent(cluster, p):
			result.absent = append(result.absent, p)
		case err != nil:
			result.note(p, err)
		default:
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	var calls sync.WaitGroup
	for leader, to := range byLeader {
		if leader != cluster.Self.ID {
			calls.Go(func() { c.markAt(ctx, leader, marker, to, result) })
		}
	}
	if to := byLeader[cluster.Self.ID]; to != nil {
		c.markAt(ctx, cluster.Self.ID, marker, to, result)
	}
	calls.Wait()
	return result
}

func (c *Coordinator) markAt(ctx context.Context, leader int32, marker codec.Marker, to []codec.Participant, result *round) {
	reply, err := call(ctx, c, leader, codec.TypeMark, codec.MarkRequest{Marker: marker, To: to}, c.markHere)
	if err == nil && len(reply.Codes) != len(to) {
		err = errcode.Errorf(errcode.Internal, "broker %d answered for %d of %d participants", leader, len(reply.Codes), len(to))
	}
	for i, p := range to {
		if err == nil && reply.Codes[i] != errcode.OK {
			result.note(p, reply.Codes[i])
		} else {
			result.note(p, err)
		}
	}
}

func isAbsent(cluster *broker.Cluster, p codec.Participant) bool {
	if p.Group != "" {
		return cluster.Topics[naming.OffsetsTopic] == nil
	}
	// A topic that was restored from a backup may have fewer partitions than it had.
	topic := cluster.Topic(p.Partition.Topic)
	return topic == nil || int(p.Partition.Index) >= len(topic.Partitions)
}

// hostOf returns the broker that takes a participant's markers.
func hostOf(cluster *broker.Cluster, p codec.Participant) (int32, error) {
	if p.Group != "" {
		return coordinatorOf(cluster.View, naming.OffsetsTopic, shard.KeyOf(p.Group))
	}
	topic := cluster.Topic(p.Partition.Topic)
	if topic == nil {
		return 0, errcode.Errorf(errcode.UnknownTopic, "this broker knows no topic with the id %s, and cannot ask ZooKeeper", p.Partition.Topic)
	}
	return leaderOf(topic, int(p.Partition.Index))
}

// An arrival is the outcome of the write for one participant.
type arrival struct {
	index int
	err   error
}

// courier takes one such outcome. Its channel has room for all.
type courier struct {
	index    int
	arrivals chan<- arrival
}

func (c courier) Acknowledge(_ int64, err error) { c.arrivals <- arrival{c.index, err} }

// markHere writes all markers at once, so that they share their syncs and their checkpoint.
func (c *Coordinator) markHere(ctx context.Context, request codec.MarkRequest) (codec.MarkReply, error) {
	var groups sync.WaitGroup
	defer groups.Wait()
	ctx, cancel := context.WithTimeout(ctx, markTime)
	defer cancel()
	arrivals := make(chan arrival, len(request.To))
	for i, p := range request.To {
		if p.Group == "" {
			c.broker.WriteMarker(p.Partition, request.Marker, courier{i, arrivals})
		} else {
			groups.Go(func() { arrivals <- arrival{i, c.groups.EndOffsets(ctx, p.Group, request.Marker)} })
		}
	}
	reply := codec.MarkReply{Codes: slices.Repeat([]errcode.Code{errcode.TimedOut}, len(request.To))}
	for range request.To {
		select {
		case a := <-arrivals:
			reply.Codes[a.index] = errcode.Of(a.err)
		case <-ctx.Done():
			return reply, nil
		}
	}
	return reply, nil
}
