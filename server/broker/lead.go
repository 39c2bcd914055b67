package broker

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/peer"
)

// flushBytes is how much of small answers is gathered for one write.
const flushBytes = 512 << 10

// Lead serves a follower's connection until that ends.
func (h peerHandler) Lead(c *peer.Conn, first codec.Pull) error {
	answers := h.broker.links.answerOver(c)
	group, ctx := errgroup.WithContext(c.Context())
	context.AfterFunc(ctx, c.Close)
	group.Go(func() error { return h.broker.receivePulls(ctx, c, first) })
	group.Go(func() error { return sendAnswers(ctx, c, answers) })
	return group.Wait()
}

func (b *Broker) receivePulls(ctx context.Context, c *peer.Conn, pull codec.Pull) (err error) {
	var missedAt time.Time
	for ; err == nil; pull, err = c.ReceivePull() {
		p := b.Cluster().Partitions[pull.Partition]
		// The follower may have heard of a new topic first. Or the topic is gone,
		// and then one look serves for all of its partitions.
		if p == nil && time.Since(missedAt) > retryPause {
			_ = b.SyncView(ctx) // Failing that, the follower pulls again.
			if p = b.Cluster().Partitions[pull.Partition]; p == nil {
				missedAt = time.Now()
			}
		}
		if p != nil {
			p.Pull(pull)
		}
	}
	return err
}

// sendAnswers builds each answer only when the socket has taken those before
// it, so a slow follower holds little of the leader's memory.
func sendAnswers(ctx context.Context, c *peer.Conn, answers *readyQueue) error {
	var batches replica.Batches
	for ready := answers.take(ctx, nil); ready != nil; ready = answers.take(ctx, ready) {
		for i, p := range ready {
			firstPiece := len(batches.Pieces)
			if answer, due := p.TakeAnswer(c.Broker(), &batches); due {
				c.QueueAnswer(&answer, batches.Pieces[firstPiece:])
			}
			if i < len(ready)-1 && batches.Bytes+c.QueuedBytes() < flushBytes {
				continue
			}
			err := c.Flush()
			batches.Release()
			if err != nil {
				return err
			}
		}
	}
	return nil
}
