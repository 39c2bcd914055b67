package zkmeta

import (
	"context"
	"fmt"
	"io"
	"log"
	"path"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func securedStore(t *testing.T, address, credentials string, open bool) Store {
	parsed, err := parseCredentials(credentials)
	require.NoError(t, err)
	store, err := OpenSecureZooKeeper(address, longSession, Security{Credentials: parsed, OpenNodes: open}, testLogger(t))
	require.NoError(t, err)
	return store
}

func visitor(t *testing.T, credential string) *zk.Conn {
	conn, events, err := zk.Connect([]string{sharedZooKeeper.Addr()}, longSession, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(func() {
		conn.Close()
		for open := true; open; {
			_, open = <-events
		}
	})
	if credential != "" {
		require.NoError(t, conn.AddAuth("digest", []byte(credential)))
	}
	return conn
}

// readable returns the nodes under root that owner finds, and those of them that other may read.
func readable(t *testing.T, owner, other *zk.Conn, root string) (all, open []string) {
	children, _, err := owner.Children(root)
	require.NoError(t, err, root)
	all = []string{root}
	if _, _, err := other.Get(root); err == nil {
		open = []string{root}
	} else {
		require.ErrorIs(t, err, zk.ErrNoAuth)
		_, err = other.Set(root, nil, -1)
		require.ErrorIs(t, err, zk.ErrNoAuth)
	}
	for _, name := range children {
		allBelow, openBelow := readable(t, owner, other, path.Join(root, name))
		all, open = append(all, allBelow...), append(open, openBelow...)
	}
	return all, open
}

func TestARunningClusterClosesItsNodes(t *testing.T) {
	t.Parallel()
	const first, second = "echolog:one", "echolog:two"
	root := newRoot()
	address := sharedZooKeeper.Addr() + root
	brokers := []*testBroker{join(t, zooKeeperStore(t, address, longSession), 1), join(t, zooKeeperStore(t, address, longSession), 2)}
	topics := 0
	roll := func(credentials string, open bool) {
		for i := range brokers {
			require.NoError(t, brokers[i].Close())
			brokers[i] = join(t, securedStore(t, address, credentials, open), int32(i+1))
			// The other, with the settings of before, is the controller by now.
			other := brokers[1-i]
			eventually(t, "a controller", func() bool { return other.synced().Controller == other.view().Self })
			topics++
			other.create(fmt.Sprint("topic", topics), 1, 1)
			require.Len(t, brokers[i].synced().Topics, topics)
		}
	}
	refused := func(store Store, reason string) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		_, err := store.Open(ctx)
		require.ErrorContains(t, err, reason)
		require.NoError(t, store.Close())
	}
	stranger, owner := visitor(t, ""), visitor(t, first)

	refused(securedStore(t, address, first, false), `shut out the running brokers "1, 2"`)
	roll(first, true)
	refused(securedStore(t, address, "echolog:mistyped", false), "shut out")
	all, open := readable(t, owner, stranger, root)
	require.Equal(t, all, open)
	acl, _, err := stranger.GetACL(root + "/brokers/1")
	require.NoError(t, err)
	require.NotContains(t, acl, zk.DigestACL(zk.PermAll, "echolog", "one")[0], "a stranger can guess at the password offline")

	roll(first, false)
	all, open = readable(t, owner, stranger, root)
	require.Greater(t, len(all), 20)
	require.Empty(t, open)
	_, err = tryJoin(testContext(t), t, zooKeeperStore(t, address, longSession), 3)
	require.ErrorContains(t, err, "--zookeeper-credentials-file")

	roll(first+"\n"+second, false)
	roll(second, false)
	_, open = readable(t, visitor(t, second), owner, root)
	require.Empty(t, open, "the former password still works")

	roll(second, true)
	all, open = readable(t, stranger, stranger, root)
	require.Equal(t, all, open)
}

func TestCredentialsOutlastAConnection(t *testing.T) {
	t.Parallel()
	proxy := harness.NewProxy(t, sharedZooKeeper.Addr())
	b := join(t, securedStore(t, proxy.Addr()+newRoot(), "echolog:secret", false), 1)
	self, session := b.view().Self, b.membership.Load().session
	connected := session.ConnectedSince()
	proxy.Cut()
	proxy.Heal()
	eventually(t, "a new connection", func() bool { return session.ConnectedSince().After(connected) })
	b.create("after", 1, 1)
	require.Equal(t, self, b.synced().Self)
}

func FuzzParseCredentials(f *testing.F) {
	f.Add("\ufeffecholog:s3:cret\r\n\r\nother:s3cret\n")
	f.Add("s3cret")
	f.Fuzz(func(t *testing.T, content string) {
		credentials, err := parseCredentials(content)
		require.NotEqual(t, err == nil, len(credentials) == 0)
		if err != nil {
			require.NotContains(t, err.Error(), "s3cret")
		}
		for _, credential := range credentials {
			require.Contains(t, content, credential.user+":"+*credential.password)
			require.False(t, strings.ContainsAny(credential.user+*credential.password, "\r\n\ufeff"))
		}
	})
}
