package client

import (
	"context"
	"math"

	"github.com/echolog/echolog/codec"
)

// UseLastEpoch saves a test 32,766 failures.
func (p *Producer) UseLastEpoch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partitions[0].epoch = math.MaxInt16 - 1
}

// BufferedBytes is the memory that waits for Poll.
func (k *Consumer) BufferedBytes() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.inbox.bytes
}

// StopClock leaves the timeout to the coordinator, as if the program were frozen.
func (t *Transaction) StopClock() { t.timeout.Stop() }

// Replay sends a request's body as it is, and returns the reply's status.
func (c *Client) Replay(ctx context.Context, kind codec.Type, body []byte) error {
	k, err := c.conn(c.directory.lastSource(), laneControl)
	if err != nil {
		return err
	}
	_, owner, err := k.roundTrip(ctx, kind, body)
	if err == nil {
		owner.Release()
	}
	return err
}
