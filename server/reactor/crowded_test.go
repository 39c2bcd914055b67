package reactor

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestUnreadRepliesGiveWayWhenTheyCrowdTheBudget(t *testing.T) {
	payload := make([]byte, 32<<20)
	r := start(t, Config{BudgetBytes: 1 << 20, StallTimeout: time.Hour}, func(r *Request) {
		r.Payload = append(r.Payload, payload)
		r.Finish()
	})
	dial(t, r).write(frame([]byte("fetch")))
	await(t, r, func(s Stats) bool { return s.Stalls == 1 && s.Connections == 0 })
}

func TestAStalledFrameGivesWayToThoseThatWait(t *testing.T) {
	t.Parallel()
	r := start(t, Config{BudgetBytes: 64 << 10, StallTimeout: time.Hour}, echo)
	dial(t, r).write(append(binary.BigEndian.AppendUint32(nil, 1<<20), make([]byte, 100<<10)...))
	await(t, r, func(s Stats) bool { return s.BudgetUsedBytes > 100<<10 })

	waiting := dial(t, r)
	sent := waiting.stream(1, 100<<10)
	waiting.expect(numbered(0, 100<<10))
	require.NoError(t, <-sent)
	require.EqualValues(t, 1, r.Stats().Stalls)
}

func TestALoneLargeFramePassesAFloodOfSmallOnes(t *testing.T) {
	const largeBytes, floods = 64 << 10, 8
	g := &gate{then: echo}
	r := start(t, Config{BudgetBytes: 2 << 20}, func(r *Request) {
		if len(r.Frame.B) == largeBytes {
			echo(r)
			return
		}
		g.handle(r)
	})
	defer g.open()
	for range floods {
		dial(t, r).stream(2000, 4)
	}
	await(t, r, func(s Stats) bool { return s.ParkedConnections == floods })

	lone := dial(t, r)
	lone.write(frame(numbered(0, largeBytes)))
	lone.expect(numbered(0, largeBytes))
}
