package broker

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

type scriptedSocket struct {
	crowded     bool
	queuedBytes atomic.Int64
}

func (s *scriptedSocket) Crowded() bool                     { return s.crowded }
func (s *scriptedSocket) QueuedBytes(context.Context) int64 { return s.queuedBytes.Load() }

func TestRepliesFitTheirReaderOnlyWhileSocketsAreCrowded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// settle returns the size that replies come to, for a reader of a rate and a round trip.
		settle := func(crowded bool, bytesPerSecond int64, roundTrip time.Duration) (sizeBytes int64) {
			p := pace{socket: &scriptedSocket{crowded: crowded}}
			for range 100 {
				sizeBytes = min(p.await(t.Context()), maxFetchBytes)
				p.add(sizeBytes)
				time.Sleep(roundTrip + time.Duration(sizeBytes)*time.Second/time.Duration(bytesPerSecond))
			}
			return sizeBytes
		}
		require.EqualValues(t, maxFetchBytes, settle(false, 16<<10, 0))
		require.EqualValues(t, minFetchBytes, settle(true, 16<<10, 0))
		require.EqualValues(t, maxFetchBytes, settle(true, 100<<20, 100*time.Millisecond))
		require.InEpsilon(t, 1<<20, settle(true, 4<<20, 0), 0.2)
	})
}

func TestAReplyWaitsUntilItsReaderHasTakenTheEarlierOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket := &scriptedSocket{crowded: true}
		socket.queuedBytes.Store(1 << 20)
		time.AfterFunc(time.Minute, func() { socket.queuedBytes.Store(0) })
		began := time.Now()
		(&pace{socket: socket}).await(t.Context())
		require.WithinRange(t, time.Now(), began.Add(time.Minute), began.Add(time.Minute+maxDrainPoll))
	})
}
