package securing

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// load is an application that writes numbered records, and fails the test at its first error.
type load struct {
	t *testing.T
	// acknowledged goes on from one client to the next.
	acknowledged atomic.Int64
	stop         func()
}

func (l *load) start(config client.Config) {
	config.Timeout = patience
	connected, err := client.Dial(l.t.Context(), config)
	require.NoError(l.t, err)
	producer, err := connected.NewProducer(l.t.Context(), "orders", client.ProducerConfig{})
	require.NoError(l.t, err)
	running, cancel := context.WithCancel(l.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer connected.Close()
		defer producer.Close()
		for harness.Sleep(running, 20*time.Millisecond) == nil {
			number := fmt.Append(nil, l.acknowledged.Load())
			if _, err := producer.SendSync(l.t.Context(), &client.Record{Key: number, Value: number}); err != nil {
				l.t.Errorf("record %s was not stored: %v", number, err)
				return
			}
			l.acknowledged.Add(1)
		}
	}()
	l.stop = func() {
		cancel()
		<-done
	}
	l.t.Cleanup(l.stop)
}

func (l *load) awaitProgress() {
	goal := l.acknowledged.Load() + 5
	require.Eventually(l.t, func() bool { return l.acknowledged.Load() >= goal }, patience, 10*time.Millisecond)
}

func (l *load) records() (values []string) {
	for number := range l.acknowledged.Load() {
		values = append(values, strconv.FormatInt(number, 10))
	}
	return values
}
