package jvm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/secured"
)

const securityModules = "org.apache.kafka.common.security."

// loginProgram has the broker's jars, since the client needs some of those to read tokens.
var loginProgram = newClassPath("kafka", "login")

// startGuarded starts one broker that requires a login. Of the cluster, only the means to run programs work.
func startGuarded(t *testing.T) (*cluster, *secured.Broker) {
	t.Parallel()
	b := secured.NewBroker(t)
	return &cluster{observer: &observer{t: t, addrs: []string{b.TLSAddr}}}, b
}

func trusting(b *secured.Broker) []string {
	return []string{"bootstrap.servers=" + b.TLSAddr, "security.protocol=SASL_SSL", "ssl.truststore.type=PEM", "ssl.truststore.location=" + b.CA}
}

func withPassword(mechanism, user, password string) []string {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return []string{"sasl.mechanism=" + mechanism, fmt.Sprintf("sasl.jaas.config=%s%s required username=%q password=%q;", securityModules, module, user, password)}
}

func TestTheJavaClientLogsIn(t *testing.T) {
	c, b := startGuarded(t)
	const password, refused = "pä,ss=wordⅨ", "SaslAuthenticationException"
	_, err := b.Admin.CreateTopic(t.Context(), client.TopicSpec{Name: "orders", Partitions: 1})
	require.NoError(t, err)
	require.NoError(t, b.Admin.CreateUser(t.Context(), "alice", password))
	require.NoError(t, b.Admin.AddACLs(t.Context(), client.ACL{User: "alice", Permission: client.Allow, Operation: client.OpAll, Resource: client.ResourceTopic, Name: "orders"}))

	program := c.java(loginProgram, "LogIn", "orders", b.Issuer.URL+"/token")
	var want []string
	try := func(outcome string, settings ...string) {
		program.say(strings.Join(append(append(trusting(b), "fetch.max.wait.ms=10"), settings...), "\t"))
		want = append(want, outcome)
	}
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"} {
		try("ok", withPassword(mechanism, "alice", password)...)
		try(refused, withPassword(mechanism, "alice", "wrong")...)
	}
	withToken := func(secret string, more ...string) []string {
		return append(more, "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url="+b.Issuer.URL+"/token",
			"sasl.login.callback.handler.class="+securityModules+"oauthbearer.OAuthBearerLoginCallbackHandler",
			"sasl.oauthbearer.jwt.validator.class="+securityModules+"oauthbearer.ClientJwtValidator",
			fmt.Sprintf(`sasl.jaas.config=%soauthbearer.OAuthBearerLoginModule required clientId="alice" clientSecret=%q;`, securityModules, secret))
	}
	try("ok", withToken("1h")...)
	try(refused, withToken("wrong")...)
	try("ok", withToken("6s", "renew=yes", "sasl.login.refresh.window.factor=0.5", "sasl.login.refresh.min.period.seconds=0", "sasl.login.refresh.buffer.seconds=0")...)
	for user, outcome := range map[string]string{"alice": "ok", "bob": "TopicAuthorizationException"} {
		_, key := b.Certify(user, time.Hour)
		try(outcome, "security.protocol=SSL", "ssl.keystore.type=PEM", "ssl.keystore.location="+key, "enable.idempotence=false")
	}
	program.finish()
	require.Equal(t, want, program.lines("outcome "))
	require.Positive(t, secured.Metric(t, b.MetricsAddr(), secured.Logins("OAUTHBEARER", "renewal")))
}
