package replica

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

type pendingAnswer struct {
	codec.Pulled
	done func()
}

// TakePull returns the Pull for leader, if this replica follows that broker.
// A broker without a lease does not pull: its session may have ended, and the
// leader would ask in vain to have it in the ISR.
func (p *Partition) TakePull(leader int32) (codec.Pull, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.follower == nil || p.assignment.State.Leader.ID != leader {
		return codec.Pull{}, false
	}
	if p.pullWithheld = !p.host.config.Leased(); p.pullWithheld {
		return codec.Pull{}, false
	}
	pull := p.follower.Pull()
	pull.HasReaders = p.hasReaders()
	p.followerReads.announced = pull.HasReaders
	if p.assignment.Settings.Compact {
		pull.CleanedOffset = p.log.CleanedOffset()
	}
	if p.damaged() {
		committedOffset := max(p.assignment.State.Elected.Offset, p.follower.Committed().Offset)
		pull.SyncedOffset = min(pull.SyncedOffset, p.currentLog().SoundEnd(committedOffset))
	}
	return pull, true
}

// Repull says that answers from leader may have been lost with a connection.
func (p *Partition) Repull(leader int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.assignment.State.Leader.ID == leader {
		p.step(rules.Answered{})
	}
}

// Rouse makes a follower that leader has quiesced pull again, and reports whether this was one.
func (p *Partition) Rouse(leader int32) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	quiesced := p.follower != nil && p.follower.Quiesced() && p.assignment.State.Leader.ID == leader
	if quiesced {
		p.step(rules.Answered{})
	}
	return quiesced
}

// Pulled checks a leader's answer and queues it for the writer. It calls done
// once the answer's bytes are no longer needed, also when it returns an error.
func (p *Partition) Pulled(answer codec.Pulled, done func()) error {
	if err := eachBatch(answer.Batches, codec.Batch.CheckCRC); err != nil {
		done()
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.follower == nil || p.closed || p.hang.writerErr != nil || p.takeBorrowed(answer) || p.takeHeartbeat(&answer) {
		done()
		return nil
	}
	p.inbox.answers = append(p.inbox.answers, pendingAnswer{answer, done})
	p.post(serveInbox)
	return nil
}

func eachBatch(data []byte, visit func(codec.Batch) error) error {
	for len(data) > 0 {
		batch, rest, err := codec.NextBatch(data)
		if err != nil {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// After an answer of pullAheadBytes the next Pull leaves before the sync, so that the leader
// ships more meanwhile. After a smaller one that is not worth a message.
const pullAheadBytes = 16 << 10

// copyAnswer makes the log what the leader says.
func (p *Partition) copyAnswer(answer *codec.Pulled) {
	p.mu.Lock()
	follower := p.follower
	accepted := follower != nil && follower.Accept(answer)
	p.mu.Unlock()
	if !accepted {
		return
	}

	err := p.markIfPartial(answer)
	switch log := p.currentLog(); {
	case err != nil:
	case answer.Verdict == codec.Restart:
		p.logger().Info("copying the log anew", "from_offset", answer.At.Offset, "had_until", log.EndOffset)
		p.syncAll()
		err = p.log.Reset(baseOf(answer))
	case answer.Verdict == codec.Cut:
		err = p.cut(log.CutOffset(answer.At))
	default:
		err = p.extend(answer)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.noteWriteError(err)
	}
	if p.follower != follower {
		return
	}
	end := p.currentLog().End()
	p.step(rules.Written{End: end})
	p.applySynced()
	if err == nil {
		p.finishAnswer(answer, end)
	} else {
		p.step(rules.Failed{}) // The follower's patience spaces the tries.
	}
	if follower.Committed().StartOffset > p.log.StartOffset() {
		p.post(trimLog)
	}
}

// finishAnswer asks for the next one, unless the follower is quiesced. One that is damaged, or out of the ISR, needs its leader.
func (p *Partition) finishAnswer(answer *codec.Pulled, end codec.LogEnd) {
	if answer.Verdict == codec.Quiesce && end == answer.From && !p.damaged() && p.assignment.inISR() {
		p.step(rules.Quiesced{})
		return
	}
	p.step(rules.Answered{AwaitsSync: len(answer.Batches) > 0 && len(answer.Batches) < pullAheadBytes && !isBacklog(answer)})
}

// baseOf is where a Restart says that the leader's log begins.
func baseOf(answer *codec.Pulled) storage.Base {
	return storage.Base{Offset: answer.At.Offset, Epoch: answer.At.Epoch, PurgedOffset: answer.PurgedOffset, Producers: answer.Producers}
}

// cut removes the log from offset on. Where that leaves nothing to go on from,
// the log begins again, and the leader says where.
func (p *Partition) cut(offset int64) error {
	p.syncAll()
	p.logger().Info("removing the log's tail", "from_offset", offset, "had_until", p.log.EndOffset())
	if offset >= p.log.StartOffset() && (offset < p.log.EndOffset() || p.log.LostManifest() != nil) {
		return p.log.Truncate(offset)
	}
	return p.log.Reset(storage.Base{Epoch: codec.NoEpoch})
}

func (p *Partition) extend(answer *codec.Pulled) error {
	if p.log.LostManifest() != nil {
		// Only now has a current leader said that it has the log.
		if err := p.cut(answer.From.Offset); err != nil {
			return err
		}
	}
	stageErr := eachBatch(answer.Batches, p.log.StageCopy)
	if isBacklog(answer) {
		return errors.Join(stageErr, p.log.WriteBacklog())
	}
	return errors.Join(stageErr, p.log.Write())
}

// isBacklog reports whether an answer ends below the commit point, where an ack counts for nothing.
func isBacklog(answer *codec.Pulled) bool {
	_, nextOffset := countRecords(answer.Batches)
	return nextOffset < answer.Committed.Offset
}
