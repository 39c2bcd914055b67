package broker

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/buffer"
)

func TestAnUnsentReplyHoldsUpOnlyItsOwnConnection(t *testing.T) {
	b := &Broker{fetchBudget: buffer.NewBudget(32 << 20)}
	// With this context, a reservation that would have to wait fails.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()

	slow := b.NewReplyShare(nil)
	unsent, err := slow.Reserve(impatient, 4<<20)
	require.NoError(t, err)
	_, err = slow.Reserve(impatient, 1)
	require.ErrorIs(t, err, context.Canceled)

	other, err := b.NewReplyShare(nil).Reserve(impatient, 4<<20)
	require.NoError(t, err)
	other.Release()
	unsent.Resize(1 << 10)
	next, err := slow.Reserve(impatient, 1)
	require.NoError(t, err)

	next.Release()
	unsent.Release()
	unsent.Release()
	require.Zero(t, b.fetchBudget.UsedBytes())
}
