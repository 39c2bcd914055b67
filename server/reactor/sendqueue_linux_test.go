package reactor

import (
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStalledSendQueuesAreBoundedTogetherAndTheFirstStays(t *testing.T) {
	t.Parallel()
	// On loopback, the kernel takes a reply of this size at once.
	const replyBytes = 1 << 20
	reply, conns := frame(make([]byte, replyBytes)), make(chan *Conn, 2)
	// One reply's queue crowds this budget, and a second is more than may stay.
	r := start(t, Config{BudgetBytes: replyBytes / stalledQueueBudgets, StallTimeout: time.Hour}, func(r *Request) {
		conns <- r.Conn
		r.Payload = append(r.Payload, reply)
		r.Finish()
	})
	first, second := dial(t, r), dial(t, r)
	first.write(frame([]byte("fetch")))
	conn := <-conns
	require.Eventually(t, func() bool { return r.budget.stalledQueueBytes.Load() > 0 }, patience, time.Millisecond)
	require.True(t, conn.Crowded())
	require.Greater(t, conn.QueuedBytes(t.Context()), int64(replyBytes/2))

	second.write(frame([]byte("fetch")))
	await(t, r, func(s Stats) bool { return s.Stalls == 1 })
	_, err := io.ReadAll(second)
	require.ErrorIs(t, err, syscall.ECONNRESET, "after a plain close, the kernel would keep the queue")

	require.Len(t, first.next(), replyBytes)
	await(t, r, func(s Stats) bool { return s.QueuedBytes == 0 && r.budget.stalledQueueBytes.Load() == 0 })
	require.False(t, conn.Crowded())
}
