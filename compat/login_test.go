package compat

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/secured"
)

// The password has what SCRAM escapes, and what it may normalise.
const alicesPassword = "pä,ss=wordⅨ"

// guarded is a broker on which only alice may use the topic and the group "orders".
type guarded struct {
	*secured.Broker
	t   *testing.T
	ctx context.Context
}

func TestLogins(t *testing.T) {
	t.Parallel()
	b := secured.NewBroker(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := b.Admin.CreateTopic(ctx, client.TopicSpec{Name: "orders", Partitions: 1})
	require.NoError(t, err)
	require.NoError(t, b.Admin.CreateUser(ctx, "alice", alicesPassword))
	for _, resource := range []client.Resource{client.ResourceTopic, client.ResourceGroup} {
		require.NoError(t, b.Admin.AddACLs(ctx, client.ACL{User: "alice", Permission: client.Allow, Operation: client.OpAll, Resource: resource, Name: "orders"}))
	}
	for name, test := range map[string]func(guarded){"Go": guarded.native, "franz-go": guarded.franz, "librdkafka": guarded.librdkafka, "kcat": guarded.kcat} {
		t.Run(name, func(t *testing.T) { test(guarded{b, t, ctx}) })
	}
}

func (g guarded) native() {
	token := func(lifetime time.Duration) func(context.Context) (string, error) {
		return func(context.Context) (string, error) { return g.Issuer.Token("alice", lifetime), nil }
	}
	attempt := func(config client.Config) error {
		if config.Brokers = []string{g.TLSAddr}; config.TLS == nil {
			config.TLS = g.TLS("", "")
		}
		c, err := client.Dial(g.ctx, config)
		if err != nil {
			return err
		}
		defer c.Close()
		producer, err := c.NewProducer(g.ctx, "orders", client.ProducerConfig{})
		require.NoError(g.t, err)
		defer producer.Close()
		_, err = producer.SendSync(g.ctx, &client.Record{Value: []byte("value")})
		return err
	}
	for _, mechanism := range []client.Mechanism{client.SCRAMSHA256, client.SCRAMSHA512, client.Plain} {
		require.NoError(g.t, attempt(client.Config{Mechanism: mechanism, User: "alice", Password: alicesPassword}))
		require.ErrorIs(g.t, attempt(client.Config{Mechanism: mechanism, User: "alice", Password: "wrong"}), client.ErrAuthentication)
	}
	require.NoError(g.t, attempt(client.Config{Token: token(time.Hour)}))
	require.ErrorIs(g.t, attempt(client.Config{Token: token(-time.Hour)}), client.ErrAuthentication)
	require.NoError(g.t, attempt(client.Config{TLS: g.TLS(g.Certify("alice", time.Hour))}))
	require.ErrorIs(g.t, attempt(client.Config{TLS: g.TLS(secured.NewSite(g.t).Certify("alice", time.Hour))}), client.ErrTLS)
}

func (g guarded) franz() {
	dial := func(options ...kgo.Opt) *kgo.Client {
		franz, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(g.TLSAddr), kgo.DialTLSConfig(g.TLS("", "")), kgo.DefaultProduceTopic("orders")}, options...)...)
		require.NoError(g.t, err)
		g.t.Cleanup(franz.Close)
		return franz
	}
	produce := func(franz *kgo.Client) {
		require.NoError(g.t, franz.ProduceSync(g.ctx, kgo.StringRecord("value")).FirstErr())
	}
	roundTrip := func(login kgo.Opt) {
		franz := dial(login, kgo.ConsumeTopics("orders"))
		produce(franz)
		require.NotEmpty(g.t, franz.PollFetches(g.ctx).Records())
	}
	mechanisms := func(password string, lifetime time.Duration) []sasl.Mechanism {
		return []sasl.Mechanism{
			scram.Auth{User: "alice", Pass: password}.AsSha256Mechanism(), scram.Auth{User: "alice", Pass: password}.AsSha512Mechanism(),
			plain.Auth{User: "alice", Pass: password}.AsMechanism(), oauth.Auth{Token: g.Issuer.Token("alice", lifetime)}.AsMechanism(),
		}
	}
	for _, mechanism := range mechanisms(alicesPassword, time.Hour) {
		roundTrip(kgo.SASL(mechanism))
	}
	for _, mechanism := range mechanisms("wrong", -time.Hour) {
		err := dial(kgo.SASL(mechanism)).Ping(g.ctx)
		if mechanism.Name() == "OAUTHBEARER" { // It gives up at the first word of the refusal.
			require.Error(g.t, err)
		} else {
			require.ErrorIs(g.t, err, kerr.SaslAuthenticationFailed)
		}
	}
	roundTrip(kgo.DialTLSConfig(g.TLS(g.Certify("alice", time.Hour))))
	require.Error(g.t, dial(kgo.DialTLSConfig(g.TLS(secured.NewSite(g.t).Certify("alice", time.Hour)))).Ping(g.ctx))

	renewing := dial(kgo.SASL(oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		return oauth.Auth{Token: g.Issuer.Token("alice", 3*time.Second)}, nil
	})))
	for secured.Metric(g.t, g.MetricsAddr(), secured.Logins("OAUTHBEARER", "renewal")) == 0 {
		produce(renewing)
		time.Sleep(100 * time.Millisecond)
	}
	produce(renewing)
}

func (g guarded) librdkafka() {
	var input strings.Builder
	var want []string
	add := func(outcome string, config map[string]string) {
		all := map[string]string{"bootstrap.servers": g.TLSAddr, "security.protocol": "SASL_SSL", "ssl.ca.location": g.CA}
		maps.Copy(all, config)
		require.NoError(g.t, json.NewEncoder(&input).Encode(all))
		want = append(want, outcome)
	}
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"} {
		for password, outcome := range map[string]string{alicesPassword: "ok", "wrong": "_AUTHENTICATION"} {
			add(outcome, map[string]string{"sasl.mechanism": mechanism, "sasl.username": "alice", "sasl.password": password})
		}
	}
	for secret, outcome := range map[string]string{"1h": "ok", "wrong": "_AUTHENTICATION"} {
		add(outcome, map[string]string{
			"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc", "sasl.oauthbearer.token.endpoint.url": g.Issuer.URL + "/token",
			"sasl.oauthbearer.client.id": "alice", "sasl.oauthbearer.client.secret": secret,
		})
	}
	for user, outcome := range map[string]string{"alice": "ok", "bob": "TOPIC_AUTHORIZATION_FAILED"} {
		cert, key := g.Certify(user, time.Hour)
		add(outcome, map[string]string{"security.protocol": "SSL", "ssl.certificate.location": cert, "ssl.key.location": key})
	}
	library, err := confluent.library()
	require.NoError(g.t, err)
	command := exec.CommandContext(g.ctx, python, "testdata/login.py", "orders")
	var stderr strings.Builder
	command.Env, command.Stdin, command.Stderr = append(os.Environ(), library), strings.NewReader(input.String()), &stderr
	output, err := command.Output()
	require.NoError(g.t, err, "%s%s", output, &stderr)
	require.Equal(g.t, want, strings.Fields(string(output)), "%s%s", &input, &stderr)
}

// Debian's kcat has a librdkafka that repeats its nonce in SCRAM's last message.
func (g guarded) kcat() {
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"} {
		run := func(password string, args ...string) (string, error) {
			config := g.File("kcat.conf", "security.protocol=SASL_SSL\nssl.ca.location="+g.CA+"\nsasl.mechanism="+mechanism+"\nsasl.username=alice\nsasl.password="+password+"\n")
			command := exec.CommandContext(g.ctx, "kcat", append([]string{"-F", config, "-b", g.TLSAddr, "-t", "orders"}, args...)...)
			command.Stdin = strings.NewReader("value\n")
			output, err := command.CombinedOutput()
			return string(output), err
		}
		output, err := run(alicesPassword, "-P")
		require.NoError(g.t, err, output)
		output, err = run("wrong", "-P")
		require.Error(g.t, err)
		require.Contains(g.t, output, "the user or the password is wrong")
	}
}
