package server

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/zkmeta"
)

// Parts is a single broker, wired as Start does but on a test's own disk and observer.
type Parts struct {
	Broker  *broker.Broker
	Core    *session.Core
	Reactor *reactor.Reactor
}

func StartParts(t *testing.T, disk vfs.FS, logger *slog.Logger, observe func(string, errcode.Code, time.Duration)) (p Parts) {
	path, config := t.TempDir(), Config{MemoryBytes: minMemoryBytes}
	dir, err := storage.OpenDir(disk, path, 1)
	require.NoError(t, err)
	store, err := zkmeta.OpenEmbedded(filepath.Join(path, "metadata.db"))
	require.NoError(t, err)
	p.Broker, err = broker.Start(t.Context(), broker.Config{
		Dir: dir, Store: store, Self: zkmeta.Broker{Member: codec.Member{ID: 1}, Addresses: []string{"broker:1"}},
		JoinTimeout: time.Minute, MaxLag: time.Minute, Memory: config.brokerMemory(), Logger: logger,
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {}, OnStoreWrite: func(time.Duration, int) {},
	})
	require.NoError(t, err)
	groups := group.Start(p.Broker, group.Config{Logger: logger})
	transactions := transaction.Start(p.Broker, groups, transaction.Config{Logger: logger})
	p.Core = session.NewCore(session.Config{Broker: p.Broker, Groups: groups, Transactions: transactions, DecodedBytes: config.decodedBytes(), Logger: logger})
	both := adapters{core: p.Core, native: session.Protocol{Name: "native", Observe: observe}, kafka: session.Protocol{Name: "kafka", Observe: observe}}
	p.Reactor, err = reactor.Listen(reactor.Config{Listen: []string{"127.0.0.1:0"}, BudgetBytes: config.inboundBytes(), Logger: logger, Accept: both.accept})
	require.NoError(t, err)
	p.Reactor.Start()
	t.Cleanup(func() {
		require.NoError(t, p.Reactor.Stop(context.Background()))
		transactions.Close()
		groups.Close()
		p.Core.Close()
		require.NoError(t, p.Broker.Close())
		require.NoError(t, dir.Close())
	})
	return p
}
