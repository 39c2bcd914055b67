package recovery

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

func TestLoginsHoldOnEveryBrokerAndAdminsOutlastsZooKeeper(t *testing.T) {
	t.Parallel()
	flags := []string{"--require-auth", "--admin-password-file", secured.NewSite(t).AdminPasswordFile}
	cluster := harness.NewCluster(t, harness.ClusterOptions{Flags: flags})
	dial := func(broker int32, user, password string) (*client.Client, error) {
		c, err := client.Dial(t.Context(), client.Config{Brokers: []string{cluster.Broker(broker).Addr()}, User: user, Password: password})
		if err == nil {
			t.Cleanup(c.Close)
		}
		return c, err
	}
	passes := func(broker int32, user, password string) func() bool {
		return func() bool { _, err := dial(broker, user, password); return err == nil }
	}
	admin, err := dial(1, "admin", secured.AdminPassword)
	require.NoError(t, err)
	require.NoError(t, admin.CreateUser(t.Context(), "alice", "hers"))
	require.NoError(t, admin.CreateUser(t.Context(), "bob", "his"))
	await(t, "bob can log in at another broker", passes(3, "bob", "his"))
	require.NoError(t, admin.DeleteUser(t.Context(), "bob"))
	await(t, "his connection there ends", func() bool {
		return secured.Metric(t, cluster.Broker(3).MetricsAddr(), `echolog_sessions_ended_total{reason="user_deleted"}`) > 0
	})

	// Broker 2 misses the change of admin's password.
	require.NoError(t, cluster.Broker(2).Terminate(t.Context()))
	require.NoError(t, admin.SetPassword(t.Context(), "admin", "second"))
	await(t, "the new password has spread", passes(3, "admin", "second"))
	admin.Close()

	cluster.ZooKeeper.Kill()
	require.True(t, passes(1, "admin", "second")(), "without ZooKeeper")
	require.True(t, passes(3, "alice", "hers")(), "without ZooKeeper")
	cluster.Broker(1).Kill()
	cluster.Broker(3).Kill()

	loseZooKeeper(t, cluster)
	notYet := func(broker int32, user, password string) func() bool {
		return func() bool {
			_, err := dial(broker, user, password)
			require.Error(t, err)
			return strings.Contains(err.Error(), "being rebuilt")
		}
	}
	require.NoError(t, cluster.Broker(2).Launch())
	await(t, "the stale broker alone lets no password in", notYet(2, "admin", secured.AdminPassword))
	require.NoError(t, cluster.Broker(1).Launch())
	await(t, "admin logs in once most brokers are back", passes(2, "admin", "second"))
	_, err = dial(2, "admin", secured.AdminPassword)
	require.ErrorIs(t, err, client.ErrAuthentication)
	require.True(t, notYet(2, "alice", "hers")())
	require.NoError(t, cluster.Broker(3).Launch())
	await(t, "the others log in once all are", passes(2, "alice", "hers"))
}

func TestAdminGetsInWhileARebuildAwaitsMostBrokers(t *testing.T) {
	t.Parallel()
	site := secured.NewSite(t)
	cluster := harness.NewCluster(t, harness.ClusterOptions{Flags: []string{"--require-auth", "--admin-password-file", site.AdminPasswordFile}})
	first, tlsAddr := cluster.Broker(1), harness.NewAddr(t)
	dial := func(config client.Config) (*client.Client, error) {
		if config.Brokers = []string{first.Addr()}; config.TLS != nil {
			config.Brokers = []string{tlsAddr}
		}
		c, err := client.Dial(t.Context(), config)
		if err == nil {
			t.Cleanup(c.Close)
		}
		return c, err
	}
	passes := func(config client.Config) func() bool {
		return func() bool { _, err := dial(config); return err == nil }
	}
	forgotten, reset := client.Config{User: "admin", Password: secured.AdminPassword}, client.Config{User: "admin", Password: "second"}
	admin, err := dial(forgotten)
	require.NoError(t, err)
	require.NoError(t, admin.CreateUser(t.Context(), "alice", "hers"))
	admin.Close()
	cluster.ZooKeeper.Kill()
	for _, broker := range cluster.Brokers {
		broker.Kill()
	}
	loseZooKeeper(t, cluster)

	first.Flags = append(first.Flags, "--listen", "tls://"+tlsAddr, "--tls-cert", site.Cert, "--tls-key", site.Key, "--tls-client-ca", site.CA,
		"--reset-admin-password", "--admin-password-file", site.File("second.txt", reset.Password))
	require.NoError(t, first.Launch())
	await(t, "the file's new password counts at once", passes(reset))
	_, err = dial(forgotten)
	require.ErrorIs(t, err, client.ErrAuthentication)
	admin, err = dial(client.Config{TLS: site.TLS(site.Certify("admin", time.Hour))})
	require.NoError(t, err)
	_, err = admin.Topics(t.Context())
	require.NoError(t, err)
	alice := client.Config{User: "alice", Password: "hers"}
	_, err = dial(alice)
	require.ErrorContains(t, err, "being rebuilt")

	require.NoError(t, cluster.Broker(2).Launch())
	require.NoError(t, cluster.Broker(3).Launch())
	await(t, "the reset has cost no other user", passes(alice))
	reset.Brokers = []string{cluster.Broker(3).Addr()}
	await(t, "the new password is stored", func() bool {
		c, err := client.Dial(t.Context(), reset)
		if err == nil {
			c.Close()
		}
		return err == nil
	})
}
