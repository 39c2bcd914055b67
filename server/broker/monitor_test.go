package broker

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
)

// timedStore gives its sessions a timeout, from which a monitor takes its times.
type timedStore struct {
	zkmeta.Store
	timeout time.Duration
}

type timedSession struct {
	zkmeta.Session
	timeout time.Duration
}

func (s timedStore) Open(ctx context.Context) (zkmeta.Session, error) {
	session, err := s.Store.Open(ctx)
	return timedSession{session, s.timeout}, err
}

func (s timedSession) Timeout() time.Duration { return s.timeout }

// Until a broker that has just started finds a silent one, it seems better connected than
// those that have. If that lasted two thirds of the session timeout, it would take their partitions.
func TestABrokerThatAnswersNoDialIsSilentAtTheLimit(t *testing.T) {
	for _, timeout := range []time.Duration{5 * time.Second, 6 * time.Second, 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			logger := slog.New(slog.DiscardHandler)
			b := &Broker{config: Config{Logger: logger, DialPeer: func(ctx context.Context, _, _ string) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}}}
			store, err := zkmeta.OpenEmbedded(filepath.Join(t.TempDir(), "metadata.db"))
			require.NoError(t, err)
			node, err := zkmeta.Join(t.Context(), zkmeta.Config{
				Store: timedStore{store, timeout}, Logger: logger,
				AdoptClusterID: func(string) error { return nil }, OnView: func(view *zkmeta.View) { b.publish(&Cluster{View: view}) },
			})
			require.NoError(t, err)
			defer node.Close()
			m := &monitor{broker: b, node: node, other: zkmeta.Broker{Member: codec.Member{ID: 2, Epoch: 2}}, check: newLifeCheck(), answeredAt: time.Now()}
			go m.run(t.Context())

			time.Sleep(timeout / 2)
			synctest.Wait()
			require.True(t, m.silent, "with a session timeout of %v", timeout)
		})
	}
}
