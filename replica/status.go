package replica

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// Traffic counts what clients wrote and read while this replica led.
type Traffic struct {
	RecordsIn, BytesIn, RecordsOut, BytesOut int64
}

// Status is how a replica stands. Unless it leads, Err says why not, and of the
// rest of PartitionStatus only the log's own offsets and size are set.
type Status struct {
	codec.PartitionStatus
	Traffic
	Topic       string
	LeaderEpoch int32
	ISRSize     int
	// QueuedBatches wait for the writer, and WaitingAcks for a sync or a commit.
	QueuedBatches, WaitingAcks int
	// Faulty says that the log is damaged or gone, or cannot be opened or written.
	Faulty bool
	// Holes counts the damaged ranges that are yet to be mended.
	Holes int
	// DifferingFollowers have other committed records than this replica, which leads them.
	DifferingFollowers int
	// Move is set on the leader of a partition that is moving, or is queued to.
	Move *codec.MoveProgress
}

// Status does not block.
func (p *Partition) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{
		Traffic:       p.traffic,
		Topic:         p.assignment.Topic,
		LeaderEpoch:   p.assignment.State.LeaderEpoch,
		QueuedBatches: len(p.inbox.appends) + len(p.heldAppends),
		WaitingAcks:   p.awaitingSync.len() + p.awaitingCommit.len(),
		Faulty:        p.failure != nil,
		Holes:         len(p.repair.logged),
	}
	if p.log != nil {
		status.StartOffset, status.EndOffset, status.Bytes = p.log.StartOffset(), p.log.EndOffset(), p.log.Bytes()
		status.Faulty = p.fault() != nil || p.vanished || p.damaged()
	}
	if status.Err = errcode.AsError(p.checkLeader(codec.NoEpoch)); status.Err == nil {
		committed := p.leader.Committed()
		status.StartOffset, status.HighWatermark, status.EndOffset = committed.StartOffset, committed.Offset, p.leader.EndOffset()
		status.StableOffset, status.OpenTransactions = p.bounds().StableOffset, p.log.OpenTransactionCount()
		status.ISRSize, status.Lags = p.leader.ISRSize(), p.leader.Lags()
		status.Warnings, status.DifferingFollowers = p.warnings(), len(p.repair.differences)
		status.Move = p.moveProgress()
	}
	return status
}

// AwaitsRestart reports whether a write or sync has failed for a cause that does not
// pass, after which the log is not touched again in this process.
func (p *Partition) AwaitsRestart() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log != nil && p.failure != nil && !p.log.CanReopen()
}
