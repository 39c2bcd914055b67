package broker

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/peer"
)

// rousesPerTimeout leaves time for the heartbeat, although a silence is seen only at the second look.
const rousesPerTimeout = 5

// follow keeps the one connection over which this broker pulls on a route, for
// as long as it has anything to pull.
func (b *Broker) follow(ctx context.Context, way route, pulls *readyQueue) {
	leader, logged := way.broker, false
	for ready := pulls.take(ctx, nil); ready != nil; ready = pulls.take(ctx, nil) {
		cluster := b.Cluster()
		if broker, live := cluster.Brokers[leader]; live {
			c, err := b.dial(ctx, broker)
			if err == nil {
				if way.copies {
					c.CarryCopies()
				}
				logged, err = false, b.pullOver(c, pulls, ready)
				c.Close()
			}
			// A link with no partition left falls silent, which is no news.
			if !logged && ctx.Err() == nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				logged = true
				b.config.Logger.Warn("cannot pull from a broker; trying on", "from", leader, "error", err)
			}
		}
		select {
		case <-cluster.Replaced:
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
		for _, p := range b.Cluster().Partitions {
			p.Repull(leader)
		}
	}
}

func (b *Broker) pullOver(c *peer.Conn, pulls *readyQueue, ready []*replica.Partition) error {
	group, ctx := errgroup.WithContext(c.Context())
	context.AfterFunc(ctx, c.Close)
	var answered atomic.Bool
	group.Go(func() error { return b.receiveAnswers(c, &answered) })
	group.Go(func() error {
		every(ctx, b.transport().Timeout/rousesPerTimeout, func(context.Context) {
			if !answered.Swap(false) {
				b.rouseOne(c.Broker())
			}
		})
		return nil
	})
	group.Go(func() error {
		for ; ready != nil; ready = pulls.take(ctx, ready) {
			for _, p := range ready {
				if pull, follows := p.TakePull(c.Broker()); follows {
					c.QueuePull(&pull)
				}
			}
			if err := c.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// rouseOne gets a heartbeat for a link whose partitions are all quiesced, so that silence still means that it is dead.
func (b *Broker) rouseOne(leader int32) {
	for _, p := range b.Cluster().Partitions {
		if p.Rouse(leader) {
			return
		}
	}
}

func (b *Broker) receiveAnswers(c *peer.Conn, answered *atomic.Bool) error {
	for {
		answer, release, err := c.ReceiveAnswer(b.replicationBudget)
		if err != nil {
			return err
		}
		answered.Store(true)
		if p := b.Cluster().Partitions[answer.Partition]; p == nil {
			release()
		} else if err := p.Pulled(answer, release); err != nil {
			return err
		}
	}
}
