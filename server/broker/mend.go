package broker

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/peer"
)

const (
	// maxMends bounds the partitions that are mended at once. Each holds a copy of about 1 MiB per source.
	maxMends    = 4
	redialPause = time.Minute
)

// mend repairs the replicas that have asked for it.
func (b *Broker) mend(ctx context.Context) {
	var mends errgroup.Group
	mends.SetLimit(maxMends)
	for ready := b.damaged.take(ctx, nil); ready != nil; ready = b.damaged.take(ctx, ready) {
		for _, p := range ready {
			mends.Go(func() error {
				b.mendUnlessHung(ctx, p)
				return nil
			})
		}
	}
	_ = mends.Wait() // None fails.
}

// mendUnlessHung leaves the mend behind, cancelled, once its log hangs or closes.
// A partition runs one mend at a time, which bounds those.
func (b *Broker) mendUnlessHung(ctx context.Context, p *replica.Partition) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	b.maintenance.Go(func() {
		defer close(done)
		p.Mend(ctx, b.newReplicaConns(ctx).askRange)
	})
	select {
	case <-done:
	case <-p.Unreadable():
	}
}

// replicaConns are one task's connections to other replicas, each made when first needed. They end with ctx.
type replicaConns struct {
	broker *Broker
	ctx    context.Context
	conns  map[int32]*peer.Conn
	// failedAt keeps a broker that does not answer from costing a time-out for each partition.
	failedAt map[int32]time.Time
}

func (b *Broker) newReplicaConns(ctx context.Context) *replicaConns {
	return &replicaConns{broker: b, ctx: ctx, conns: map[int32]*peer.Conn{}, failedAt: map[int32]time.Time{}}
}

func (r *replicaConns) to(id int32) (*peer.Conn, error) {
	c := r.conns[id]
	if c == nil || c.Context().Err() != nil {
		to, live := r.broker.Cluster().Brokers[id]
		if !live {
			return nil, replica.ErrBrokerDown
		}
		if time.Since(r.failedAt[id]) < redialPause {
			return nil, errcode.Errorf(errcode.TimedOut, "broker %d could not be reached a moment ago", id)
		}
		var err error
		if c, err = r.broker.dial(r.ctx, to); err != nil {
			r.failedAt[id] = time.Now()
			return nil, err
		}
		r.conns[id] = c
	}
	if c.Version() < codec.PeerVersionRanges {
		return nil, replica.ErrNoRanges
	}
	return c, nil
}

func (r *replicaConns) askRange(broker int32, query codec.RangeQuery) (codec.RangeCopy, error) {
	c, err := r.to(broker)
	if err != nil {
		return codec.RangeCopy{}, err
	}
	copied, err := c.CopyRange(query)
	if err != nil {
		c.Close()
	}
	return copied, err
}

// CopyRange serves another replica's repair or comparison.
func (h peerHandler) CopyRange(ctx context.Context, query codec.RangeQuery) (codec.RangeCopy, error) {
	p, err := h.broker.partition(query.Partition)
	if err != nil {
		return codec.RangeCopy{}, err
	}
	copied, err := p.CopyRange(query)
	if err == nil && query.Scrub {
		err = h.broker.paceScrub(ctx, len(copied.Batches))
	}
	if query.DigestOnly {
		copied.Batches = nil
	}
	return copied, err
}

// damagedReplicas lists those with holes that are yet to be mended.
func (b *Broker) damagedReplicas() (damaged []codec.PartitionID) {
	for id, p := range b.Cluster().Partitions {
		if p.Status().Holes > 0 {
			damaged = append(damaged, id)
		}
	}
	return damaged
}

// RepairCounts does not block.
func (b *Broker) RepairCounts() replica.RepairCounts { return b.host.RepairCounts() }

// recoverReplica answers a Probe that comes of "topic recover".
func (b *Broker) recoverReplica(ctx context.Context, probe codec.Probe) ([]codec.ProbeResult, error) {
	p, err := b.partition(probe.Partition)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, salvageTimeout)
	defer cancel()
	result, err := p.Recover(ctx, probe, b.newReplicaConns(ctx).askRange)
	return []codec.ProbeResult{result}, err
}

// recoverOnLeader gives up the holes of a partition that has a leader. It reports
// false if there is no leader or no hole, which is for the controller to answer.
func (b *Broker) recoverOnLeader(ctx context.Context, request codec.RecoverRequest) (reply codec.RecoverReply, handled bool, err error) {
	view := b.View()
	topic := view.Topics[request.Topic]
	if topic == nil || checkIndex(topic, request.Partition) != nil {
		return reply, false, nil
	}
	leader, live := view.Brokers[topic.Partitions[request.Partition].Leader.ID]
	if !live {
		return reply, false, nil
	}
	probe := codec.Probe{Partition: codec.PartitionID{Topic: topic.ID, Index: request.Partition}, Salvage: codec.GiveUpPlan}
	if request.AcceptDataLoss {
		probe.Salvage = codec.GiveUpApply
	}
	results, err := b.probe(ctx, leader, []codec.Probe{probe})
	if err == nil && len(results) == 1 && results[0].Unsure {
		err = errors.New(results[0].Fault)
	}
	if err != nil {
		return reply, true, errcode.Errorf(errcode.LeaderNotAvailable, "broker %d cannot tell what no replica of partition %d of %q has: %v. Try again, or stop a broker to recover without it",
			leader.ID, request.Partition, request.Topic, err)
	}
	if len(results) != 1 || results[0].Damage == "" {
		return reply, false, nil
	}
	for _, id := range topic.Partitions[request.Partition].Replicas {
		if follower, live := view.Brokers[id]; live && id != leader.ID && request.AcceptDataLoss {
			// Any such probe has it mend first, and so copy the gaps before it can come to lead. Failing that, it does so later.
			_, _ = b.probe(ctx, follower, []codec.Probe{{Partition: probe.Partition, Salvage: codec.GiveUpPlan}})
		}
	}
	result := &results[0]
	return codec.RecoverReply{Offline: result.Damage, Broker: leader.ID, Lost: result.Lost, Applied: request.AcceptDataLoss, AsidePath: result.AsidePath}, true, nil
}
