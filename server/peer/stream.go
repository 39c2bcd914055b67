package peer

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
)

// A connection that has carried a Pull is a stream from then on: pulls go one
// way and answers the other, and neither waits for the other.

// CarryCopies comes before the first Pull of a connection that is for a move's copies.
func (c *Conn) CarryCopies() { c.copies = true }

// CarriesCopies reports whether the follower has called CarryCopies.
func (c *Conn) CarriesCopies() bool { return c.copies }

func (c *Conn) pullType() codec.Type {
	if c.copies {
		return codec.TypeCopy
	}
	return codec.TypePull
}

// QueuePull adds a Pull to the next Flush.
func (c *Conn) QueuePull(pull *codec.Pull) {
	pull.HasReaders = pull.HasReaders && c.Version() >= codec.PeerVersionChecked
	if c.Version() < codec.PeerVersionCleaned {
		pull.CleanedOffset = 0
	}
	c.queue(pull.Append(c.begin(c.pullType())), nil)
}

// ReceivePull waits for the follower's next Pull.
func (c *Conn) ReceivePull() (codec.Pull, error) {
	kind, body, err := c.read(maxSmallBytes, 0)
	if err != nil {
		return codec.Pull{}, err
	}
	if kind != c.pullType() {
		return codec.Pull{}, unexpected(kind)
	}
	return c.parsePull(body)
}

func (c *Conn) parsePull(body []byte) (codec.Pull, error) {
	pull, err := codec.ParsePull(body)
	if err != nil {
		return pull, err
	}
	return pull, c.checkSender(pull.Follower.ID)
}

// QueueAnswer adds an answer to the next Flush. Each piece of batches holds
// whole batches, and must stay as it is until then.
func (c *Conn) QueueAnswer(answer *codec.Pulled, batches [][]byte) {
	c.queue(answer.AppendHead(c.begin(codec.TypePulled)), batches)
}

// QueuedBytes is what waits for Flush, not counting batches.
func (c *Conn) QueuedBytes() int { return len(c.frames) }

// ReceiveAnswer waits for the leader's next answer, whose bytes last until release.
// It reads only within budget, so TCP holds the leader back when the follower's disk is the slower.
func (c *Conn) ReceiveAnswer(budget *buffer.Budget) (answer codec.Pulled, release func(), err error) {
	kind, bodyBytes, err := c.readHead(codec.MaxFrameBytes, c.timeout)
	if err != nil {
		return answer, nil, err
	}
	if kind != codec.TypePulled {
		return answer, nil, unexpected(kind)
	}
	if err := budget.Acquire(c.ctx, int64(bodyBytes)); err != nil {
		return answer, nil, err
	}
	body := buffer.Get(bodyBytes)
	release = func() {
		body.Release()
		budget.Add(-int64(bodyBytes))
	}
	if err = c.readFull(body.B, c.timeout); err == nil {
		answer, err = codec.ParsePulled(body.B)
	}
	if err == nil {
		err = c.verify(body.B[:bodyBytes-len(answer.Batches)], answer.Batches)
	}
	if err != nil {
		release()
		return codec.Pulled{}, nil, err
	}
	return answer, release, nil
}
