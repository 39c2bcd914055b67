package transaction

import (
	"context"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction/rules"
)

// An orphan is a transaction that is open in a partition or a group, and that no
// coordinator is going to end. Only lost data makes one: a marker, or a coordinator's
// record. Left alone it would hold back committed readers for ever.

// maxSuspects keeps one call within a peer's frame, even with the longest names of groups.
const maxSuspects = 512

// A suspect may be an orphan.
type suspect struct {
	codec.Suspect
	sinceMillis int64
	// abort ends just this transaction, and does nothing if it has ended meanwhile.
	abort func(context.Context) error
}

func (c *Coordinator) watchForOrphans() {
	ticker := time.NewTicker(c.config.OrphanInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.sweep(c.ctx)
		case <-c.ctx.Done():
			return
		}
	}
}

// sweep leaves what fails to its next call.
func (c *Coordinator) sweep(ctx context.Context) {
	if c.checkLevel() != nil {
		return
	}
	var suspects []suspect
	for _, open := range c.broker.OpenTransactions() {
		suspects = append(suspects, c.inPartition(open))
	}
	for _, pending := range c.groups.Pending(ctx) {
		suspects = append(suspects, suspect{
			Suspect:     codec.Suspect{Participant: codec.Participant{Group: pending.Group}, ProducerID: pending.ID, ProducerEpoch: pending.Epoch},
			sinceMillis: pending.SinceMillis,
			abort: func(ctx context.Context) error {
				if !slices.Contains(c.groups.Pending(ctx), pending) {
					return errEnded
				}
				return c.groups.DropOrphan(ctx, pending)
			},
		})
	}
	// A time in the future is that of a clock which was set back.
	age := func(s suspect) time.Duration { return time.Since(time.UnixMilli(s.sinceMillis)).Abs() }
	topic := c.broker.View().Topics[naming.TransactionsTopic]
	if topic == nil {
		// While metadata is rebuilt the topic may yet come back. If not, an empty one disowns all.
		if slices.ContainsFunc(suspects, func(s suspect) bool { return age(s) > c.config.MaxTimeout }) {
			if err := c.shards.CreateTopic(ctx); err != nil {
				c.config.Logger.Warn("transactions are open, and their topic cannot be created", "topic", naming.TransactionsTopic, "error", err)
			}
		}
		return
	}
	byShard := make([][]suspect, len(topic.Partitions))
	for _, s := range suspects {
		if index := shard.Key(s.ProducerID).Partition(len(byShard)); age(s) >= c.config.OrphanInterval {
			byShard[index] = append(byShard[index], s)
		}
	}
	for _, all := range byShard {
		for some := range slices.Chunk(all, maxSuspects) {
			if _, err := c.abortUnclaimed(ctx, some); err != nil {
				c.config.Logger.Debug("the check for orphaned transactions will be tried again", "error", err)
				break
			}
		}
	}
}

func (c *Coordinator) inPartition(open codec.OpenTransaction) suspect {
	return suspect{
		Suspect:     codec.Suspect{Participant: codec.Participant{Partition: open.Partition}, ProducerID: open.ID, ProducerEpoch: open.Epoch},
		sinceMillis: open.SinceMillis,
		abort: func(ctx context.Context) error {
			if !slices.Contains(c.broker.OpenTransactions(), open) {
				return errEnded
			}
			arrivals := make(chan arrival, 1)
			c.broker.AbortOrphan(open.Partition, open, courier{arrivals: arrivals})
			select {
			case a := <-arrivals:
				return a.err
			case <-ctx.Done():
				return errcode.Errorf(errcode.TimedOut, "the abort marker was not committed in time; try again")
			}
		},
	}
}

// errEnded keeps one that got its marker while the coordinator was asked out of the log.
var errEnded = errcode.Errorf(errcode.InvalidTransactionState, "the transaction has ended meanwhile")

// abortUnclaimed takes suspects of one shard, and says how many its coordinator is going to end.
func (c *Coordinator) abortUnclaimed(ctx context.Context, suspects []suspect) (claimed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, shard.RequestTimeout)
	defer cancel()
	var request codec.ClaimRequest
	for _, s := range suspects {
		request.Suspects = append(request.Suspects, s.Suspect)
	}
	to, err := coordinatorOf(c.broker.View(), naming.TransactionsTopic, shard.Key(suspects[0].ProducerID))
	if err != nil {
		return 0, err
	}
	reply, err := call(ctx, c, to, codec.TypeClaim, request, c.claimHere)
	if err != nil {
		return 0, err
	}
	for i, isClaimed := range reply.Claimed[:min(len(reply.Claimed), len(suspects))] {
		if isClaimed {
			claimed++
		} else if failure := suspects[i].abort(ctx); failure == nil {
			c.noteOrphan(suspects[i])
		} else {
			err = failure
		}
	}
	return claimed, err
}

func (c *Coordinator) noteOrphan(s suspect) {
	c.counts.orphans.Add(1)
	logger := c.config.Logger
	if topic := c.broker.Cluster().Topic(s.Partition.Topic); topic != nil {
		logger = logger.With("topic", topic.Name, "partition", s.Partition.Index)
	} else {
		logger = logger.With("group", s.Group)
	}
	logger.Warn("aborted a transaction that its coordinator does not know, since its marker or the coordinator's record was lost; it may have committed elsewhere",
		"producer_id", s.ProducerID, "open_since", time.UnixMilli(s.sinceMillis))
}

// claimHere first makes sure that this broker is still the coordinator. A lease is not enough:
// a broker can be evicted while it holds one, and its successor may have newer transactions.
func (c *Coordinator) claimHere(ctx context.Context, request codec.ClaimRequest) (codec.ClaimReply, error) {
	if len(request.Suspects) == 0 {
		return codec.ClaimReply{}, nil
	}
	if err := c.broker.SyncView(ctx); err != nil {
		return codec.ClaimReply{}, errcode.Errorf(errcode.CoordinatorNotAvailable, "this broker cannot tell whether it is the coordinator: %v", err)
	}
	reply, err := c.send(ctx, shard.Key(request.Suspects[0].ProducerID), rules.Claim(request.Suspects))
	return codec.ClaimReply{Claimed: reply.Claimed}, err
}

// AbortOrphan checks a producer's open transaction in a partition at once, and aborts it if it is an orphan.
func (c *Coordinator) AbortOrphan(ctx context.Context, id codec.PartitionID, producer codec.Producer) error {
	if err := c.checkLevel(); err != nil {
		return err
	}
	if status := c.broker.PartitionStatus(id); status.Err != nil {
		return status.Err
	}
	all := c.broker.OpenTransactions()
	at := slices.IndexFunc(all, func(open codec.OpenTransaction) bool { return open.Partition == id && open.ID == producer.ID })
	if at < 0 {
		return errcode.Errorf(errcode.InvalidTransactionState, "producer %d has no open transaction in this partition", producer.ID)
	}
	if all[at].Epoch != producer.Epoch {
		return errcode.Errorf(errcode.StaleProducerEpoch, "the open transaction of producer %d has epoch %d, not %d", producer.ID, all[at].Epoch, producer.Epoch)
	}
	if err := c.shards.CreateTopic(ctx); err != nil {
		return err
	}
	claimed, err := c.abortUnclaimed(ctx, []suspect{c.inPartition(all[at])})
	if claimed > 0 {
		return errcode.Errorf(errcode.InvalidTransactionState,
			"the transaction does not hang, and to abort it in one partition would tear it; abort it whole with: echolog transaction abort")
	}
	return err
}
