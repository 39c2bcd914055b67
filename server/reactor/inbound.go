package reactor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/internal/buffer"
)

const (
	lengthBytes        = 4
	refusedPrefixBytes = lengthBytes + 8

	// peekBytes is read before we know where it belongs, and so is copied.
	peekBytes = 4 << 10
	// scratchBytes of small frames, or small replies, share one system call.
	scratchBytes = 64 << 10
	// The rest of a frame is read straight into its buffer from this size on.
	directReadBytes = 16 << 10
	// turnBytes is how much one connection is read before the others get a turn.
	turnBytes = 1 << 20

	// A frame's buffer is at most growthFactor times what has arrived of it,
	// or as large as earlier frames have earned. That is up to maxTrustedBytes,
	// unless the budget has room to spare.
	growthFactor    = 4
	minBufferBytes  = 1 << 10
	maxTrustedBytes = 2 << 20
)

// ErrLimited marks the refusal of a frame that is too long only for LimitFrames.
var ErrLimited = errors.New("authenticate first")

// inbound is the frame that a connection is receiving.
type inbound struct {
	length       [lengthBytes]byte
	lengthFilled int
	// frame is nil until memory is granted, and may be shorter than frameBytes.
	frame              *buffer.Buffer
	frameBytes, filled int
	chargedBytes       int64
	claim              claim
	trustedBytes       int
	// backlog was read but not admitted before the connection was parked.
	backlog *buffer.Buffer

	progressAt    time.Time
	progressBytes int
}

func (in *inbound) begun() bool { return in.lengthFilled > 0 }

// room is the unfilled part of the frame's buffer.
func (in *inbound) room() []byte {
	if in.frame == nil {
		return nil
	}
	return in.frame.B[in.filled:]
}

// receive takes what gnet has read, and reads on if there may be more.
func (c *Conn) receive(data []byte) {
	if c.tls != nil {
		c.unseal(data)
	} else {
		c.admit(data)
	}
	if len(data) == peekBytes {
		c.read()
	}
	if !c.readable() {
		c.detach()
	}
}

func (c *Conn) readable() bool { return c.phase == reading && !c.parked && !c.closeAsked.Load() }

// read takes one turn's worth from the descriptor. It reports whether it ran dry.
func (c *Conn) read() (dry bool) {
	if c.tls != nil {
		return c.readSealed()
	}
	for total := 0; total < turnBytes && c.readable(); {
		direct := c.in.room()
		scratch := c.loop.readScratch[:c.readAheadBytes(len(direct))]
		n, err := unix.Readv(c.fd, [][]byte{direct, scratch})
		if errors.Is(err, unix.EAGAIN) {
			return true
		}
		if n <= 0 {
			c.peerDone = true
			c.closeAfterRequests()
			return false
		}
		total += n
		if len(direct) > 0 {
			c.fill(min(n, len(direct)))
		}
		c.admit(scratch[:max(0, n-len(direct))])
		if n < len(direct)+len(scratch) && c.polled != nil {
			return true
		}
	}
	return false
}

// readAheadBytes is how much may be read beyond the frame's room. It is copied, and may become the backlog.
func (c *Conn) readAheadBytes(roomBytes int) int {
	if roomBytes >= directReadBytes || c.limited() || c.loop.reactor.budget.full() {
		return peekBytes
	}
	return scratchBytes
}

func (c *Conn) limited() bool { return c.limitBytes.Load() > 0 }

// admit splits data into frames. What finds no memory becomes the backlog.
func (c *Conn) admit(data []byte) {
	in := &c.in
	for len(data) > 0 && c.readable() {
		switch {
		case in.lengthFilled < lengthBytes:
			data = c.admitLength(data)
		case len(in.room()) > 0 || c.grow(len(data)):
			n := copy(in.room(), data)
			data = data[n:]
			c.fill(n)
		default:
			c.park(data)
		}
	}
}

func (c *Conn) admitLength(data []byte) (rest []byte) {
	in := &c.in
	if !in.begun() {
		in.progressAt, in.progressBytes = c.loop.now, 0
	}
	n := copy(in.length[in.lengthFilled:], data)
	in.lengthFilled += n
	if in.lengthFilled == lengthBytes {
		claimed := int64(binary.BigEndian.Uint32(in.length[:]))
		if limit := int64(c.limitBytes.Load()); limit > 0 && claimed > limit {
			c.refuse(data[n:], fmt.Errorf("%w: a frame claims %d bytes, and may have %d until then", ErrLimited, claimed, limit))
		} else if limit := int64(c.loop.reactor.config.MaxFrameBytes); claimed == 0 || claimed > limit {
			c.refuse(data[n:], fmt.Errorf("a frame claims %d bytes, and must have from 1 to %d", claimed, limit))
		}
		in.frameBytes = int(claimed)
	}
	return data[n:]
}

func (c *Conn) refuse(following []byte, err error) {
	prefix := make([]byte, refusedPrefixBytes)
	copy(prefix, c.in.length[:])
	prefix = prefix[:lengthBytes+copy(prefix[lengthBytes:], following)]
	c.closeAfterRequests()
	defer c.survivePanic(nil)
	lastWords := c.handler.Refuse(prefix, err)
	r := c.begin(nil)
	r.Reply = append(r.Reply, lastWords...)
	c.enqueue(r)
	r.Finish()
}

// grow gives the frame a larger buffer, if the budget allows it.
func (c *Conn) grow(arrivedBytes int) bool {
	in, budget := &c.in, &c.loop.reactor.budget
	trustedBytes := min(in.trustedBytes, max(maxTrustedBytes, int(budget.plentifulBytes())))
	size := min(in.frameBytes, max(minBufferBytes, trustedBytes, growthFactor*(in.filled+arrivedBytes)))
	more := int64(size) + requestOverheadBytes - in.chargedBytes
	if in.frame == nil && (c.chargedBytes > budget.shareBytes() && budget.plentifulBytes() <= 0 || c.pauses.Load() > 0 || c.limited() && c.chargedBytes > 0) {
		c.leaveLine()
		return false
	}
	if c.chargedBytes+more > floorBytes && !budget.allows(&in.claim, more, c.inFlight == 0) {
		return false
	}
	c.leaveLine()
	c.charge(more)
	in.chargedBytes += more
	grown := c.loop.reactor.arena.get(size)
	if in.frame != nil {
		copy(grown.B, in.frame.B)
		in.frame.Release()
	}
	in.frame = grown
	return true
}

func (c *Conn) leaveLine() {
	if c.loop.reactor.budget.leaveLine(&c.in.claim) {
		c.loop.freed = true
	}
}

// fill notes that n more bytes lie in the frame, and hands on a whole one.
func (c *Conn) fill(n int) {
	in := &c.in
	in.filled += n
	if in.filled < in.frameBytes {
		if in.progressBytes += n; in.progressBytes >= minProgressBytes {
			in.progressAt, in.progressBytes = c.loop.now, 0
		}
		return
	}
	r := c.begin(in.frame)
	r.chargedBytes, r.overdraws = in.chargedBytes, in.claim.overdraws
	*in = inbound{trustedBytes: max(in.trustedBytes, 2*in.frameBytes)}
	c.handle(r)
	c.enqueue(r)
}

func (c *Conn) begin(frame *buffer.Buffer) *Request {
	c.inFlight++
	c.loop.inFlight.Add(1)
	return newRequest(c, frame, c.loop.now)
}

func (c *Conn) handle(r *Request) {
	defer c.survivePanic(r)
	c.handler.Handle(r)
}

// park stops reading until there is memory for backlog, which it copies.
func (c *Conn) park(backlog []byte) {
	c.in.backlog = buffer.Get(len(backlog))
	copy(c.in.backlog.B, backlog)
	c.parked = true
	c.loop.reactor.parked.Add(1)
	c.loop.reactor.budget.usedBytes.Add(int64(len(backlog)))
	if c.in.claim.place != nil {
		c.loop.wait(c)
		// Memory freed just before the flag was up rang nobody, so look again.
		if !c.loop.awaitsBudget.Swap(true) {
			c.loop.wake()
		}
	}
}

// unpark returns the backlog, for the caller to release.
func (c *Conn) unpark() *buffer.Buffer {
	backlog := c.in.backlog
	c.in.backlog, c.parked = nil, false
	c.loop.reactor.parked.Add(-1)
	c.loop.reactor.budget.usedBytes.Add(-int64(len(backlog.B)))
	return backlog
}

// resumeBytes lies below the share, so that a resumed connection is read in long runs.
func (c *Conn) resumeBytes() int64 { return c.loop.reactor.budget.shareBytes() * 3 / 4 }

// resume reads a connection that gnet does not poll. It reports false if the
// shared budget still has no room for it.
func (c *Conn) resume() bool {
	if c.parked {
		if !c.grow(len(c.in.backlog.B)) {
			return c.in.claim.place == nil
		}
		c.in.progressAt = c.loop.now
		backlog := c.unpark()
		c.admit(backlog.B)
		backlog.Release()
	}
	if !c.unattended() {
		return true
	}
	if c.read() {
		c.reattach()
	} else if c.unattended() {
		c.loop.wake()
	}
	return true
}

// unattended reports whether the connection should be read and nobody polls it.
func (c *Conn) unattended() bool { return c.readable() && c.polled == nil && !c.enrolling }

func (c *Conn) wantsTurn() bool { return c.unattended() || c.in.claim.place != nil }

func (c *Conn) dropInput() {
	if c.parked {
		c.unpark().Release()
		c.loop.freed = true
	}
	c.leaveLine()
	if c.in.claim.overdraws {
		c.loop.reactor.budget.endOverdraft()
	}
	if c.in.frame != nil {
		c.in.frame.Release()
		c.charge(-c.in.chargedBytes)
	}
	c.in = inbound{}
}
