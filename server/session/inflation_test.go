package session_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/server/session"
)

// pause stands for a process that is stopped during a check: the broker
// refuses a batch of an unknown topic from within the call that is timed.
type pause time.Duration

func (p pause) Acknowledge(int64, error) { time.Sleep(time.Duration(p)) }

func TestAPauseDuringADebtorsCheckIsNotWaitedOutAgain(t *testing.T) {
	_, b := startCore(t)
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(1, nil, make([]byte, 1000), nil)
	request := codec.ProduceRequest{Batch: builder.Finish(codec.CompressionZstd, codec.NoProducer, -1, -1)}

	synctest.Test(t, func(t *testing.T) {
		core := session.NewCore(session.Config{Broker: b, DecodedBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
		defer core.Close()
		s, owner, acks, began := open(t, core), buffer.Get(1), make(outcomes, 1), time.Now()
		defer owner.Release()
		s.Produce(request, owner, pause(time.Second)) // This puts the session in debt.
		s.Produce(request, owner, pause(time.Hour))
		s.Produce(request, owner, acks)
		require.Error(t, <-acks, "the topic does not exist")
		require.EqualValues(t, 2, core.Stats().SlowedBatches)
		require.Equal(t, time.Hour+2*time.Second, time.Since(began))
	})
}
