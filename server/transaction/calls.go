package transaction

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction/rules"
	"github.com/echolog/echolog/zkmeta"
)

const (
	// callTimeout outlasts a hold, and stays below the 5 s of silence that end a peer connection.
	callTimeout = rules.HoldTime + time.Second
	// After a failure the pause doubles from the first to the second. A new view ends it.
	firstPause, longestPause = 2 * time.Millisecond, 500 * time.Millisecond
)

// serveCall answers another broker.
func (c *Coordinator) serveCall(ctx context.Context, kind codec.Type, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch kind {
	case codec.TypeEnlist:
		return serveJSON(ctx, request, c.enlistHere)
	case codec.TypeMark:
		return serveJSON(ctx, request, c.markHere)
	case codec.TypeClaim:
		return serveJSON(ctx, request, c.claimHere)
	}
	return nil, errcode.Errorf(errcode.InvalidRequest, "message type %d is not a call of transactions", kind)
}

func serveJSON[Request, Reply any](ctx context.Context, body []byte, serve func(context.Context, Request) (Reply, error)) ([]byte, error) {
	request, err := codec.ParseJSON[Request](body)
	if err != nil {
		return nil, err
	}
	reply, err := serve(ctx, request)
	return codec.AppendJSON(nil, reply), err
}

// call has a broker serve a request. here is how this one would.
func call[Request, Reply any](ctx context.Context, c *Coordinator, to int32, kind codec.Type, request Request, here func(context.Context, Request) (Reply, error)) (none Reply, err error) {
	if to == c.broker.View().Self.ID {
		return here(ctx, request)
	}
	body, err := c.broker.CallPeer(ctx, to, kind, codec.AppendJSON(nil, request))
	if err == nil {
		return codec.ParseJSON[Reply](body)
	}
	if _, answered := errors.AsType[*errcode.Error](err); !answered {
		err = errcode.Errorf(errcode.CoordinatorNotAvailable, "broker %d does not answer: %v", to, err)
	}
	return none, err
}

// coordinatorOf returns the broker that leads a key's partition of an internal topic.
func coordinatorOf(view *zkmeta.View, name string, key shard.Key) (int32, error) {
	topic := view.Topics[name]
	if topic == nil {
		return 0, errNoTopic(name)
	}
	return leaderOf(topic, key.Partition(len(topic.Partitions)))
}

func leaderOf(topic *zkmeta.Topic, index int) (int32, error) {
	if index < 0 || index >= len(topic.Partitions) || topic.Partitions[index].Leader == codec.NoMember {
		return 0, errcode.Errorf(errcode.CoordinatorNotAvailable, "partition %d of %s has no leader", index, topic.Name)
	}
	return topic.Partitions[index].Leader.ID, nil
}

func errNoTopic(name string) error {
	return errcode.Errorf(errcode.CoordinatorNotAvailable, "there is no topic %s yet; find the coordinator first", name)
}

// backoff spaces the tries after failures.
type backoff struct{ pause time.Duration }

func (b *backoff) wait(ctx context.Context, viewChanged <-chan struct{}) {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	select {
	case <-viewChanged:
	case <-time.After(b.pause):
	case <-ctx.Done():
	}
}

// Enlist asks a producer's coordinator, wherever that is, and returns the number of its open
// transaction. It rides out a short failover, and returns within a few seconds.
func (c *Coordinator) Enlist(ctx context.Context, request codec.EnlistRequest) (number int64, err error) {
	reply, err := c.enlist(ctx, request)
	return reply.Number, err
}

// IDOf is like Enlist, and returns the transactional id that a producer holds.
func (c *Coordinator) IDOf(ctx context.Context, producer codec.Producer) (string, error) {
	reply, err := c.enlist(ctx, codec.EnlistRequest{TransactionRef: codec.TransactionRef{Producer: producer}})
	return reply.TransactionalID, err
}

func (c *Coordinator) enlist(ctx context.Context, request codec.EnlistRequest) (codec.EnlistReply, error) {
	if err := c.checkLevel(); err != nil {
		return codec.EnlistReply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	for retry := (backoff{}); ; {
		var reply codec.EnlistReply
		changed := c.broker.ViewChanged()
		to, err := coordinatorOf(c.broker.View(), naming.TransactionsTopic, enlistKey(request))
		if err == nil {
			reply, err = call(ctx, c, to, codec.TypeEnlist, request, c.enlistHere)
		}
		if !isAway(err) {
			return reply, err
		}
		if retry.wait(ctx, changed); ctx.Err() != nil {
			return reply, errcode.Errorf(errcode.CoordinatorNotAvailable, "the transaction's coordinator cannot be asked: %v", err)
		}
	}
}

// isAway reports whether err is about the coordinator, and not about the transaction.
func isAway(err error) bool {
	return errors.Is(err, errcode.NotCoordinator) || errors.Is(err, errcode.CoordinatorNotAvailable) ||
		errors.Is(err, errcode.CoordinatorLoading) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func enlistKey(request codec.EnlistRequest) shard.Key {
	if request.TransactionalID != "" {
		return shard.KeyOf(request.TransactionalID)
	}
	return shard.Key(request.ID)
}

func (c *Coordinator) enlistHere(ctx context.Context, request codec.EnlistRequest) (codec.EnlistReply, error) {
	reply, err := c.send(ctx, enlistKey(request), rules.Enlist(request))
	return codec.EnlistReply{Number: reply.Number, TransactionalID: reply.Description.TransactionalID}, err
}
