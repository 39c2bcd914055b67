package broker

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

// maxWholeReads bounds the logs that are read at once, before their old replicas are removed.
const maxWholeReads = 4

// Move starts, re-paces or cancels moves of replicas. It returns once the view shows that, and waits for no copy.
func (b *Broker) Move(ctx context.Context, request codec.MoveRequest) error {
	_, err := b.control(ctx, codec.ControlRequest{Move: &request})
	return err
}

// copyCounts has the paced copies that are under way in the cluster.
type copyCounts struct {
	// sent are those that this broker leads, and received goes by target.
	sent     int
	received map[int32]int
}

func countCopies(view *zkmeta.View) (counts copyCounts) {
	for _, topic := range view.Topics {
		for i := range topic.Partitions {
			state := &topic.Partitions[i]
			if state.Move == nil || state.Move.RateBytes == codec.Unpaced || state.Leader == codec.NoMember {
				continue
			}
			for _, id := range state.Replicas {
				if _, live := view.Brokers[id]; live && state.Copying(id) {
					counts.add(state.Leader == view.Self, id)
				}
			}
		}
	}
	return counts
}

func (c *copyCounts) add(fromHere bool, to int32) {
	if c.received == nil {
		c.received = map[int32]int{}
	}
	if c.received[to]++; fromHere {
		c.sent++
	}
}

// copiesBeside is how many copies share the rate with one from this broker to another. Every
// leader counts from the same view, so together they keep to the rate at the target too.
func (b *Broker) copiesBeside(to int32) int {
	cluster := b.Cluster()
	if cluster == nil {
		return 1
	}
	return max(cluster.copies.sent, cluster.copies.received[to])
}

// readWholeLogs serves the replicas that must vouch for their logs.
func (b *Broker) readWholeLogs(ctx context.Context) {
	var reads errgroup.Group
	reads.SetLimit(maxWholeReads)
	for ready := b.unread.take(ctx, nil); ready != nil; ready = b.unread.take(ctx, ready) {
		for _, p := range ready {
			reads.Go(func() error {
				b.readUnlessHung(ctx, p)
				return nil
			})
		}
	}
	_ = reads.Wait() // None fails.
}

// readUnlessHung leaves the read behind, cancelled, once its log hangs or closes.
// A partition runs one at a time, which bounds those.
func (b *Broker) readUnlessHung(ctx context.Context, p *replica.Partition) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	b.maintenance.Go(func() {
		defer close(done)
		p.ReadWhole(ctx)
	})
	select {
	case <-done:
	case <-p.Unreadable():
	}
}
