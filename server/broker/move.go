package broker

import (
	"context"

	"github.com/echolog/echolog/codec"
)

// Move starts, re-paces or cancels moves of replicas. It returns once the view shows that, and waits for no copy.
func (b *Broker) Move(ctx context.Context, request codec.MoveRequest) error {
	_, err := b.control(ctx, codec.ControlRequest{Move: &request})
	return err
}
