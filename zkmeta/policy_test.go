package zkmeta

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/zkmeta/tree"
)

func reading(topics ...string) (acls []codec.ACL) {
	for _, name := range topics {
		acls = append(acls, codec.ACL{
			Resource: codec.Resource{Type: codec.ResourceTopic, Name: name}, Pattern: codec.PatternLiteral,
			Principal: "User:a", Host: "*", Operation: codec.OpRead, Permission: codec.Allow,
		})
	}
	return acls
}

func (b *testBroker) allow(topics ...string) error {
	_, err := b.ChangePolicy(testContext(b.tb), codec.PolicyChange{AddACLs: reading(topics...), AllOrNone: true})
	return err
}

func allACLs(p *policy.Policy) []codec.ACL { return p.ACLs(codec.ACLFilter{}) }

func TestChangesOfThePolicyAtOnceThroughSeveralBrokersAllHold(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		store := open()
		brokers := []*testBroker{join(t, store, 1)}
		if _, isFile := store.(*embedded); !isFile {
			brokers = append(brokers, join(t, open(), 2), join(t, open(), 3))
		}
		var writers sync.WaitGroup
		for i := range 12 {
			writers.Go(func() { assert.NoError(t, brokers[i%len(brokers)].allow(fmt.Sprint("t", i))) })
		}
		writers.Wait()
		for _, b := range brokers {
			eventually(t, "a view with no Sync", func() bool { return len(allACLs(b.view().Policy)) == 12 })
			require.Len(t, b.view().Policy.Secret(), secretBytes)
			require.Equal(t, brokers[0].view().Policy.Secret(), b.view().Policy.Secret())
		}
		before := brokers[0].synced().Policy
		brokers[0].create("orders", 1, 1)
		require.Same(t, before, brokers[0].synced().Policy)
	})
}

// cutSession fails each write from the nth on, and notes the largest.
type cutSession struct {
	Session
	left, largestBytes int
}

var errCut = errors.New("cut")

func (s *cutSession) Commit(ops []tree.Op) error {
	if s.left--; s.left < 0 {
		return errCut
	}
	sizeBytes := 0
	for _, op := range ops {
		sizeBytes += len(op.Data)
	}
	s.largestBytes = max(s.largestBytes, sizeBytes)
	return s.Session.Commit(ops)
}

func TestALargePolicyTakesSeveralWritesAndCountsOnlyAfterTheLast(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		b := join(t, open(), 1)
		require.NoError(t, b.allow("first"))
		s, names := b.membership.Load().session, make([]string, 3000)
		for i := range names {
			names[i] = fmt.Sprint(strings.Repeat("x", 240), i)
		}
		large := policy.New(policy.Contents{Revision: b.synced().Policy.Revision() + 1, ACLs: reading(names...)})
		stored, err := readPolicy(s, nil)
		require.NoError(t, err)
		require.ErrorIs(t, stored.replace(&cutSession{Session: s, left: 1}, large, nil, nil), errCut)
		pages := func() int {
			paths, err := list(s, tree.PolicyPagesDir)
			require.NoError(t, err)
			return len(paths)
		}
		require.Greater(t, pages(), 10)
		require.Equal(t, reading("first"), allACLs(b.synced().Policy))

		require.NoError(t, b.allow("second"))
		require.Equal(t, 2, pages(), "what the cut write left is gone")
		require.ErrorIs(t, stored.replace(s, large, nil, nil), tree.ErrConflict)

		stored, err = readPolicy(s, nil)
		require.NoError(t, err)
		counted := &cutSession{Session: s, left: 100}
		require.NoError(t, stored.replace(counted, policy.New(policy.Contents{Revision: stored.head.Revision + 1, ACLs: allACLs(large)}), nil, nil))
		require.Less(t, counted.largestBytes, 512<<10)
		require.Len(t, allACLs(b.synced().Policy), len(names))
	})
}

func withCopy(kept PolicyCopy, replicas ...int32) func(*Config) {
	return func(c *Config) {
		c.ClusterID, c.DirLevel, c.Rebuild, c.PolicyCopy = "lost", feature.Level2, []StoredPartition{}, func() PolicyCopy { return kept }
		if len(replicas) > 0 {
			c.Rebuild = append(c.Rebuild, StoredPartition{Partition: codec.PartitionID{Topic: codec.TopicID{1}}, Topic: "t", Partitions: 1, Replicas: replicas})
		}
	}
}

func copyOf(revision int64, brokers []int32, topics ...string) PolicyCopy {
	return PolicyCopy{policy.New(policy.Contents{Revision: revision, Secret: []byte("s"), ACLs: reading(topics...)}), brokers}
}

// Broker 1 was down before there was a policy, and broker 2 before its last change. Only broker 2 knows of broker 3.
func TestARebuildShowsNoPolicyButTheLatestInWhateverOrderBrokersReturn(t *testing.T) {
	t.Parallel()
	disks := map[int32]func(*Config){
		1: withCopy(PolicyCopy{}, 1, 2),
		2: withCopy(copyOf(10, []int32{1, 2, 3}, "kept", "revoked")),
		3: withCopy(copyOf(20, []int32{1, 2, 3}, "kept", "later")),
	}
	for _, order := range [][]int32{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}} {
		address := sharedZooKeeper.Addr() + newRoot()
		var brokers []*testBroker
		for _, id := range order {
			if len(brokers) > 0 {
				require.Empty(t, allACLs(brokers[0].synced().Policy), order)
				require.False(t, brokers[0].view().Policy.Settled(), order)
				require.True(t, errcode.Of(brokers[0].allow("early")).Retriable())
			}
			brokers = append(brokers, join(t, zooKeeperStore(t, address, longSession), id, disks[id]))
		}
		for _, b := range brokers {
			require.Equal(t, reading("kept", "later"), allACLs(b.synced().Policy), order)
			require.Equal(t, "s", string(b.view().Policy.Secret()))
		}
	}
}

func TestALostDiskEndsTheWaitAndCannotUndoAChangeIfItComesBack(t *testing.T) {
	t.Parallel()
	address := sharedZooKeeper.Addr() + newRoot()
	first := join(t, zooKeeperStore(t, address, longSession), 1, withCopy(copyOf(10, []int32{1, 2}, "old")))
	require.ErrorContains(t, first.allow("new"), "brokers [2]")
	blank := join(t, zooKeeperStore(t, address, longSession), 2)
	require.NoError(t, first.allow("new"))
	require.NoError(t, blank.Close())

	join(t, zooKeeperStore(t, address, longSession), 2, withCopy(copyOf(20, []int32{1, 2}, "meanwhile")))
	require.Equal(t, reading("new", "old"), allACLs(first.synced().Policy))
}

func TestADisksCopyOutranksARestoredStoreAndWhatABrokerSeededThere(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "metadata.db")
	open := func(options ...func(*Config)) *testBroker {
		store, err := OpenEmbedded(file)
		require.NoError(t, err)
		return join(t, store, 1, options...)
	}
	b := open()
	_, err := b.SeedPolicy(t.Context(), codec.PolicyChange{AddACLs: reading("seeded")})
	require.NoError(t, err)
	require.Equal(t, reading("seeded"), allACLs(b.synced().Policy))
	require.NoError(t, b.Close())

	b = open(func(c *Config) { c.PolicyCopy = func() PolicyCopy { return copyOf(20, []int32{1}, "later") } })
	require.Equal(t, reading("later"), allACLs(b.view().Policy), "in the first view")
}

func TestADamagedOrNewerPolicyStopsTheBroker(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(page string, data []byte) tree.Op{
		"digest": func(page string, data []byte) tree.Op {
			return tree.Op{Kind: tree.Set, Path: page, Data: []byte(strings.Replace(string(data), "orders", "others", 1))}
		},
		"unreadable": func(page string, _ []byte) tree.Op { return tree.Op{Kind: tree.Delete, Path: page} },
		"newer": func(string, []byte) tree.Op {
			return tree.Op{Kind: tree.Set, Path: tree.PolicyPath, Data: []byte(`{"version": 2, "data": []}`)}
		},
	} {
		address := sharedZooKeeper.Addr() + newRoot()
		b := join(t, zooKeeperStore(t, address, longSession), 1)
		require.NoError(t, b.allow("orders"))
		b.synced()
		m := b.membership.Load()
		page := m.policy.stored.Load().head.Pages[0]
		node, err := m.session.Get(page)
		require.NoError(t, err)
		require.NoError(t, m.session.Commit([]tree.Op{spoil(page, node.Data)}))
		_, err = tryJoin(testContext(t), t, zooKeeperStore(t, address, longSession), 2)
		require.ErrorIs(t, err, tree.ErrUnreadable)
		require.ErrorContains(t, err, name)
	}
}
