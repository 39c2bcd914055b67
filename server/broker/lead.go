package broker

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/peer"
)

const (
	// flushBytes is how much of small answers is gathered for one write.
	flushBytes = 512 << 10
	// slowReadTime is how long one partition's read may hold up those of the others.
	slowReadTime = 100 * time.Millisecond
)

// Lead serves a follower's connection until that ends.
func (h peerHandler) Lead(c *peer.Conn, first codec.Pull) error {
	answers := h.broker.links.answerOver(c)
	group, ctx := errgroup.WithContext(c.Context())
	context.AfterFunc(ctx, c.Close)
	group.Go(func() error { return h.broker.receivePulls(ctx, c, first) })
	s := &answerSender{conn: c, group: group, writing: make(chan struct{}, 1)}
	s.needDisk.init()
	group.Go(func() error { return s.sendCached(ctx, answers) })
	group.Go(func() error { return s.sendFromDisk(ctx) })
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
		if p != nil && c.CarriesCopies() {
			p.PullToCopy(pull)
		} else if p != nil {
			p.PullFrom(c.Version(), pull)
		}
	}
	return err
}

// answerSender builds each answer only when the socket has taken those before it,
// so a slow follower holds little of the leader's memory. Answers that need the disk
// go their own way, so that neither a catch-up nor a file that hangs delays the rest.
type answerSender struct {
	conn     *peer.Conn
	group    *errgroup.Group
	needDisk readyQueue
	// writing is a lock that serves waiters in order. It is held from queueing answers until they are flushed.
	writing chan struct{}
}

func (s *answerSender) sendCached(ctx context.Context, answers *readyQueue) error {
	var batches replica.Batches
	for ready := answers.take(ctx, nil); ready != nil; ready = answers.take(ctx, ready) {
		for rest := ready; len(rest) > 0; {
			s.writing <- struct{}{}
			for len(rest) > 0 && batches.Bytes+s.conn.QueuedBytes() < flushBytes {
				firstPiece := len(batches.Pieces)
				if answer, taken, needsDisk := rest[0].TakeCachedAnswer(s.conn.Broker(), &batches); taken {
					s.conn.QueueAnswer(&answer, batches.Pieces[firstPiece:])
				} else if needsDisk {
					s.needDisk.add(rest[0])
				}
				rest = rest[1:]
			}
			err := s.conn.Flush()
			<-s.writing
			batches.Release()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sendFromDisk leaves a slow read behind. Those are bounded by the read slots.
func (s *answerSender) sendFromDisk(ctx context.Context) error {
	patience := time.NewTimer(slowReadTime)
	defer patience.Stop()
	for ready := s.needDisk.take(ctx, nil); ready != nil; ready = s.needDisk.take(ctx, ready) {
		for _, p := range ready {
			sent := make(chan struct{})
			s.group.Go(func() error {
				defer close(sent)
				return s.readAndSend(p)
			})
			patience.Reset(slowReadTime)
			select {
			case <-sent:
			case <-ctx.Done():
				return nil
			case <-patience.C:
				// If it is the socket that is slow, the next read waits too.
				s.writing <- struct{}{}
				<-s.writing
			}
		}
	}
	return nil
}

func (s *answerSender) readAndSend(p *replica.Partition) error {
	var batches replica.Batches
	defer batches.Release()
	answer, due := p.TakeAnswer(s.conn.Broker(), &batches)
	if !due {
		return nil
	}
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	s.conn.QueueAnswer(&answer, batches.Pieces)
	return s.conn.Flush()
}
