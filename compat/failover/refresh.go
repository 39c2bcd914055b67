//go:build linux

package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	metadataKey = 3
	// restTime outlasts franz-go's default MetadataMinAge of 5 s, and a refresh that it put off until then.
	restTime = 5500 * time.Millisecond
)

// refreshWatch is a hook that notes when franz-go last got metadata.
type refreshWatch struct{ last atomic.Pointer[time.Time] }

var _ kgo.HookBrokerE2E = (*refreshWatch)(nil)

func (w *refreshWatch) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if key == metadataKey {
		w.last.Store(new(time.Now()))
	}
}

// awaitFranzAtRest waits until franz-go is as it is in a long-running program. Within MetadataMinAge
// of a refresh it will not look for a new leader, whatever the brokers do. Here its start, and the
// handovers after each restart, would put every kill into that time.
func (l *load) awaitFranzAtRest(ctx context.Context) error {
	return l.Await(ctx, "franz-go to stop asking for metadata", func(context.Context) error {
		if age := time.Since(*l.refreshes.last.Load()); age < restTime {
			return fmt.Errorf("it asked %v ago", age)
		}
		return nil
	})
}
