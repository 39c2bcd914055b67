package access

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

func mayRead(user string) client.ACL {
	return client.ACL{User: user, Permission: client.Allow, Operation: client.OpRead, Resource: client.ResourceTopic, Name: "orders", Pattern: client.Literal, Host: "*"}
}

func (b *broker) logIn(user, password string) errcode.Code {
	return errcode.Of(b.native("").logInNatively(user, password))
}

func TestASingleBrokerKeepsItsPolicyThroughTheLossOfEitherFile(t *testing.T) {
	b := start(t, securedConfig(t))
	admin := b.dial("admin")
	require.NoError(t, admin.CreateUser(t.Context(), "alice", password))
	require.NoError(t, admin.AddACLs(t.Context(), mayRead("alice")))
	copyPath, config := filepath.Join(b.config.DataDir, "policy"), b.config
	saved, err := os.ReadFile(copyPath)
	require.NoError(t, err)
	require.Contains(t, string(saved), "orders", "the copy is on disk before the answer")
	require.NotContains(t, string(saved), password)

	config.RebuildMetadata = true
	for _, lose := range []func() error{
		func() error { return os.WriteFile(copyPath, saved[:len(saved)/2], 0o600) },
		func() error { return os.Remove(filepath.Join(config.DataDir, "metadata.db")) },
	} {
		b.stop()
		require.NoError(t, lose())
		b = start(t, config)
		require.Equal(t, errcode.OK, b.logIn("alice", password))
		acls, err := b.dial("admin").ACLs(t.Context(), client.ACL{})
		require.NoError(t, err)
		require.Equal(t, []client.ACL{mayRead("alice")}, acls)
	}
	require.Contains(t, b.log(), "restoring users, ACLs and quotas")
}

func TestAStaleDiskThatBeginsARebuildBringsNothingBack(t *testing.T) {
	zooKeeper, ctx := harness.NewZooKeeper(t, harness.ZooKeeperOptions{}), t.Context()
	configs, brokers := make([]server.Config, 2), make([]*broker, 2)
	for i := range configs {
		configs[i] = securedConfig(t)
		configs[i].BrokerID, configs[i].ZooKeeper, configs[i].PeerListen = int32(i+1), zooKeeper.Addr()+"/first", harness.NewAddr(t)
		brokers[i] = start(t, configs[i])
	}
	admin := brokers[0].native("admin")
	setUp := brokers[0].dial("admin")
	_, err := setUp.CreateTopic(ctx, client.TopicSpec{Name: "orders", Replicas: 2})
	require.NoError(t, err)
	for _, user := range []string{"alice", "leaver"} {
		require.NoError(t, setUp.CreateUser(ctx, user, password))
		require.NoError(t, setUp.AddACLs(ctx, mayRead(user)))
	}
	eventually(t, func() bool { return brokers[1].metric(`echolog_policy_entries{kind="acl"}`) == 2 }, "a change reaches the other broker")
	require.Equal(t, errcode.OK, brokers[1].logIn("leaver", password))

	brokers[1].stop()
	ask[codec.Empty](admin, codec.TypeDeleteUser, codec.UserRequest{Name: "leaver"})
	ask[codec.ACLs](admin, codec.TypeRemoveACLs, codec.RemoveACLsRequest{Filters: []codec.ACLFilter{{Principal: "User:leaver"}}})
	require.NoError(t, setUp.SetPassword(ctx, "admin", "the later one"))
	brokers[0].stop()

	for i := range configs {
		configs[i].ZooKeeper, configs[i].RebuildMetadata = zooKeeper.Addr()+"/second", true
	}
	stale := start(t, configs[1])
	require.Equal(t, 1, stale.metric("echolog_policy_awaited_brokers"))
	for _, user := range []string{"leaver", "alice", "admin"} {
		require.True(t, stale.logIn(user, password).Retriable(), user)
	}

	start(t, configs[0])
	eventually(t, func() bool { return stale.logIn("alice", password) == errcode.OK })
	require.Equal(t, errcode.AuthenticationFailed, stale.logIn("leaver", password))
	require.Equal(t, errcode.AuthenticationFailed, stale.logIn("admin", password))
	require.Equal(t, errcode.OK, stale.logIn("admin", "the later one"))
	require.Equal(t, 1, stale.metric(`echolog_policy_entries{kind="acl"}`))
}

func TestTheStoredSampleOfACopyOpens(t *testing.T) {
	config := securedConfig(t)
	sample, err := os.ReadFile("testdata/policy-v1")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(config.DataDir, "policy"), sample, 0o600))
	admin := start(t, config).native("admin")
	require.Equal(t, "ord", ask[codec.ACLs](admin, codec.TypeListACLs, codec.ACLFilter{}).ACLs[0].Name)
	require.EqualValues(t, 3, ask[codec.Quotas](admin, codec.TypeListQuotas, codec.Empty{}).Quotas[0].Connections)
	require.Contains(t, ask[codec.ListUsersReply](admin, codec.TypeListUsers, codec.Empty{}).Users,
		codec.UserListing{Name: "shop", Credentials: []codec.CredentialListing{{Mechanism: codec.ScramSHA256, Iterations: 4096}}})
}
