package mirror

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

// startSecured gives the user mirror the rights that docs/mirror.md lists, on one topic and one group.
func startSecured(t *testing.T, password, onTopic, onGroup string) (*secured.Broker, *Side) {
	t.Helper()
	broker := secured.NewBroker(t)
	side := NewSide(t, []string{broker.TLSAddr}, kgo.DialTLSConfig(broker.TLS("", "")), kgo.SASL(scram.Auth{User: "admin", Pass: secured.AdminPassword}.AsSha256Mechanism()))
	admin := []string{"--tls-ca", broker.CA, "--user", "admin", "--password-file", broker.AdminPasswordFile}
	created, err := harness.Run(t.Context(), password, append(strings.Fields("user create mirror --password-stdin --brokers "+broker.TLSAddr), admin...)...)
	require.NoError(t, err)
	require.Zero(t, created.ExitCode, created.Stderr)
	side.Run("acl allow --user mirror --topic orders --operation "+onTopic, admin...)
	side.Run("acl allow --user mirror --group billing --operation "+onGroup, admin...)
	return broker, side
}

func TestEachSideHasItsOwnTLSAndLogin(t *testing.T) {
	t.Parallel()
	from, source := startSecured(t, "source-s3cret", "read,describe-configs", "describe")
	to, target := startSecured(t, "target-s3cret", "create,alter,alter-configs,read,write,delete", "read")
	for _, name := range []string{"orders", "secrets"} {
		source.Create(name, 1)
		source.Produce(name, 0, "a", "b")
		source.Trim(name, 0, 1)
	}
	source.Commit("billing", "orders", 2)
	source.Commit("spies", "orders", 1)
	command := "mirror --from " + from.TLSAddr + " --tls-ca " + to.CA + " --user mirror --password-file " + to.File("password", "target-s3cret")
	login := " --from-tls-ca " + from.CA + " --from-user mirror --from-password-file "
	password := from.File("password", "source-s3cret\n")
	cert, key := from.Certify("mirror", time.Hour)
	for _, flags := range []string{
		login + password,
		login + password + " --from-mechanism scram-sha-512",
		login + password + " --from-mechanism plain",
		" --from-tls-ca " + from.CA + " --from-tls-cert " + cert + " --from-tls-key " + key,
		" --from-tls-ca " + from.CA + " --from-token-file " + from.File("token", from.Issuer.Token("mirror", time.Hour)),
	} {
		source.Produce("orders", 0, flags)
		require.NotContains(t, target.Run(command+flags).Stdout, "secrets")
		target.requireCopy(source, "orders")
	}
	require.Equal(t, source.Committed("billing"), target.Committed("billing"))
	require.Empty(t, target.Committed("spies"))

	for flags, cause := range map[string]string{
		login + from.File("wrong", "wrong-s3cret"): "SASL_AUTHENTICATION_FAILED",
		" --from-tls-ca " + to.CA:                  "certificate",
		" --from-tls-ca " + from.CA + " --from-user admin" + " --from-password-file " + from.AdminPasswordFile: `topic secrets is refused`,
	} {
		result := target.Try(command + flags)
		require.Equal(t, 1, result.ExitCode, result.Stderr)
		require.Contains(t, result.Stderr, cause)
		require.NotContains(t, result.Stderr, "s3cret")
	}
}
