package server_test

import (
	"archive/zip"
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

func TestEachMechanismLogsInItsUserAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	const right, wrong = "right-s3cret", "wrong-s3cret"
	require.NoError(t, g.admin().CreateUser(t.Context(), "alice", right))
	token, expired := g.Issuer.Token("alice", time.Hour), g.Issuer.Token("alice", -time.Hour)
	var said strings.Builder
	for mechanism, configs := range map[string][2]client.Config{
		"SCRAM-SHA-256": {{User: "alice", Password: right}, {User: "alice", Password: wrong}},
		"SCRAM-SHA-512": {{User: "alice", Password: right, Mechanism: client.SCRAMSHA512}, {User: "nobody", Password: wrong, Mechanism: client.SCRAMSHA512}},
		"PLAIN":         {{User: "alice", Password: right, Mechanism: client.Plain}, {User: "alice", Password: wrong, Mechanism: client.Plain}},
		"OAUTHBEARER":   {{Token: fixedToken(token)}, {Token: fixedToken(expired)}},
	} {
		// A login takes the place of a certificate, also when it fails.
		configs[0].TLS = g.TLS(g.Certify("admin", time.Hour))
		configs[1].TLS = configs[0].TLS
		_, err := g.mustDial(configs[0]).Users(t.Context())
		require.ErrorContains(t, err, `"User:alice" lacks`, mechanism)
		_, err = g.dial(configs[1])
		require.ErrorIs(t, err, client.ErrAuthentication, mechanism)
		require.NotErrorIs(t, err, client.ErrNoBroker)
		require.Equal(t, 1, g.metric(secured.Logins(mechanism, "failure")))
		require.Positive(t, g.metric(secured.Logins(mechanism, "success")))
		said.WriteString(err.Error())
	}
	_, err := g.mustDial(client.Config{TLS: g.TLS(g.Certify("bob", time.Hour))}).Users(t.Context())
	require.ErrorContains(t, err, `"User:bob" lacks`)
	_, err = g.dial(client.Config{TLS: g.TLS(secured.NewSite(t).Certify("admin", time.Hour))})
	require.Error(t, err, "a certificate of another CA")
	_, err = g.dial(client.Config{TLS: secured.NewSite(t).TLS("", "")})
	require.ErrorIs(t, err, client.ErrTLS)
	_, err = g.dial(client.Config{})
	require.ErrorContains(t, err, "only those who log in")

	// Secrets that arrive under the wrong mechanism, or where there is no TLS.
	for _, mechanism := range []string{"SCRAM-SHA-256", "PLAIN", "OAUTHBEARER", right} {
		_, err := greet(t, g.Addr()).call(codec.TypeLogin, codec.AppendJSON(nil, codec.LoginRequest{Mechanism: mechanism, Message: "\x00alice\x00" + right + ",,,"}))
		require.Error(t, err)
		said.WriteString(err.Error())
	}
	require.Contains(t, said.String(), "PLAIN needs TLS")
	require.Contains(t, said.String(), "OAUTHBEARER needs TLS")
	page, err := harness.Get(t.Context(), "http://"+g.MetricsAddr()+"/metrics")
	require.NoError(t, err)
	require.NoError(t, g.Stop(context.Background()))
	require.Regexp(t, `audit: login failed.*mechanism=SCRAM-SHA-512 user=nobody reason="no such user"`, g.log())
	for _, secret := range []string{"s3cret", token[len(token)-20:], expired[len(expired)-20:]} {
		require.NotContains(t, g.log()+page+said.String(), secret)
	}
}

func TestADeletedUsersConnectionsEndAndItsClientGivesUp(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	admin, ctx := g.admin(), t.Context()
	const deleted = `echolog_sessions_ended_total{reason="user_deleted"}`
	require.NoError(t, admin.CreateUser(ctx, "alice", "first"))
	require.ErrorIs(t, admin.CreateUser(ctx, "alice", "other"), client.ErrUserExists)
	require.ErrorIs(t, admin.SetPassword(ctx, "bob", "other"), client.ErrUnknownUser)
	alice := g.mustDial(client.Config{User: "alice", Password: "first", Mechanism: client.SCRAMSHA512})

	require.NoError(t, admin.SetPassword(ctx, "alice", "second"))
	_, err := g.dial(client.Config{User: "alice", Password: "first"})
	require.ErrorIs(t, err, client.ErrAuthentication)
	_, err = alice.Topics(ctx)
	require.NoError(t, err, "a new password ends no connection")

	require.NoError(t, admin.DeleteUser(ctx, "alice"))
	g.awaitMetric(deleted, isPositive)
	g.awaitMetric(`echolog_sessions{mechanism="SCRAM-SHA-512"}`, isZero)
	_, err = alice.Topics(ctx)
	require.ErrorIs(t, err, client.ErrAuthentication)
	users, err := admin.Users(ctx)
	require.NoError(t, err)
	require.NotContains(t, users, client.User{Name: "alice", Mechanisms: []client.Mechanism{client.SCRAMSHA256, client.SCRAMSHA512}})
	require.Equal(t, 1, g.metric(deleted))
}

func TestASessionEndsWithItsTokenOrCertificateUnlessItIsRenewed(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	renewing := g.mustDial(client.Config{Token: func(context.Context) (string, error) { return g.Issuer.Token("alice", 4*time.Second), nil }})
	stale := g.mustDial(client.Config{Token: fixedToken(g.Issuer.Token("bob", 4*time.Second))})
	g.mustDial(client.Config{TLS: g.TLS(g.Certify("carol", 4*time.Second))})
	g.awaitMetric(`echolog_sessions{mechanism="certificate"}`, isZero)
	g.awaitMetric(`echolog_sessions{mechanism="OAUTHBEARER"}`, func(open int) bool { return open == 1 })
	require.Positive(t, g.metric(`echolog_sessions_ended_total{reason="expired"}`))
	require.Positive(t, g.metric(secured.Logins("OAUTHBEARER", "renewal")))
	_, err := stale.Topics(t.Context())
	require.ErrorContains(t, err, "the token has expired")
	_, err = renewing.Topics(t.Context())
	require.NoError(t, err)
}

func TestARenewalCannotChangeTheUser(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	w := g.greetOverTLS()
	show := func(user string) error {
		message := "n,,\x01auth=Bearer " + g.Issuer.Token(user, time.Hour) + "\x01\x01"
		_, err := w.call(codec.TypeLogin, codec.AppendJSON(nil, codec.LoginRequest{Mechanism: "OAUTHBEARER", Message: message}))
		return err
	}
	require.NoError(t, show("alice"))
	require.NoError(t, show("alice"))
	require.ErrorIs(t, show("bob"), errcode.AuthenticationFailed)
	w.requireClosed()
}

func TestTheFileGivesAdminOnlyItsFirstPassword(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	passes := func(password string) bool {
		_, err := g.dial(client.Config{User: "admin", Password: password})
		return err == nil
	}
	awaitStored := func(times int) {
		require.Eventually(t, func() bool { return strings.Count(g.log(), "from=admin-password-file") == times }, patience, 5*time.Millisecond)
	}
	awaitStored(1)
	require.ErrorContains(t, g.admin().DeleteUser(t.Context(), "admin"), "cannot be deleted")
	g.config.AdminPasswordFile = g.File("other.txt", "second\n")
	g.restart()
	require.Equal(t, []bool{true, false}, []bool{passes(secured.AdminPassword), passes("second")})

	g.config.ResetAdminPassword = true
	g.restart()
	awaitStored(2)
	g.config.AdminPasswordFile, g.config.ResetAdminPassword = "", false
	g.restart()
	require.Equal(t, []bool{false, true}, []bool{passes(secured.AdminPassword), passes("second")})
}

func TestAdminLogsInAtLevel1AndIsStoredOnceTheLevelIsRaised(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, func(c *server.Config) {
		archive, err := zip.OpenReader("testdata/version1-data.zip")
		require.NoError(t, err)
		defer archive.Close()
		require.NoError(t, os.CopyFS(c.DataDir, archive))
	})
	require.ErrorContains(t, g.admin().CreateUser(t.Context(), "alice", "x"), "cluster upgrade")
	w := g.greetOverTLS()
	ask[codec.LoginReply](w, codec.TypeLogin, codec.LoginRequest{Mechanism: "PLAIN", Message: "\x00admin\x00" + secured.AdminPassword})
	ask[codec.UpgradeReply](w, codec.TypeUpgrade, codec.UpgradeRequest{})
	require.Eventually(t, func() bool { return strings.Contains(g.log(), "from=admin-password-file") }, patience, 5*time.Millisecond)
	require.NoError(t, g.admin().CreateUser(t.Context(), "alice", "x"))
}

func TestClientsLogInBeforeItIsRequiredAndOnlyAdminMakesUsers(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, func(c *server.Config) { c.RequireAuth = false })
	anonymous := g.mustDial(client.Config{})
	require.ErrorContains(t, anonymous.CreateUser(t.Context(), "planted", "x"), "log in")
	require.NoError(t, g.admin().CreateUser(t.Context(), "alice", "x"))
	alice := g.mustDial(client.Config{Brokers: []string{g.Addr()}, User: "alice", Password: "x"})
	require.ErrorContains(t, alice.CreateUser(t.Context(), "planted", "x"), "lacks")
	for name, c := range map[string]*client.Client{"old": anonymous, "new": alice} {
		_, err := c.CreateTopic(t.Context(), client.TopicSpec{Name: name})
		require.NoError(t, err)
	}
	_, err := g.dial(client.Config{User: "alice", Password: "wrong"})
	require.ErrorIs(t, err, client.ErrAuthentication, "a wrong password must not pass as none")
	require.Equal(t, 1, g.metric(`echolog_sessions{mechanism="anonymous"}`))
	anonymous.Close()
	g.awaitMetric(`echolog_sessions{mechanism="anonymous"}`, isZero)
}

func TestABrokerWarnsIfAnyoneBeyondLoopbackMayDoEverything(t *testing.T) {
	warnings := func(requireAuth bool, listening ...string) int {
		var log strings.Builder
		server.Config{RequireAuth: requireAuth, Logger: slog.New(slog.NewTextHandler(&log, nil))}.WarnIfOpen(listening)
		return strings.Count(log.String(), "without authentication")
	}
	require.Zero(t, warnings(false, "127.0.0.1:1", "[::1]:1"))
	require.Equal(t, 3, warnings(false, "127.0.0.1:1", "[::]:1", "0.0.0.0:1", "192.0.2.1:1"))
	require.Zero(t, warnings(true, "[::]:1"))
}
