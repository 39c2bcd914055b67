package oracle

import (
	"crypto/pbkdf2"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/sasl"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

// userPassword is that of every user whom a story creates.
const userPassword = "user's password"

// loginAPIs mean something only on a secured side.
var loginAPIs = []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials}

func aboutLogins(st story) bool { return slices.Contains(loginAPIs, st.span.apis[0]) }

// TestSecured has TLS, logins and ACLs on both sides. A story begins as admin, who may do everything.
func TestSecured(t *testing.T) {
	ours := secured.NewBroker(t, "--auto-create-topics")
	u := &suite{
		ours:  &side{name: "EchoLog", addrs: []string{ours.TLSAddr}, site: ours.Site},
		kafka: &side{name: "Kafka", isKafka: true, site: ours.Site},
	}
	kafka, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir(), Properties: securedProperties(ours.Site)})
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	u.kafka.addrs = kafka.Addrs
	require.NoError(t, errors.Join(u.ours.meet(), u.kafka.meet()))

	generic := slices.DeleteFunc(protocolStories(u.ours), func(st story) bool { return !aboutLogins(st) })
	if u.run(t, slices.Concat(generic, loginStories, userStories, accessStories), 6) && !*mirror {
		u.checkCoverage(t)
		u.checkListed(t, false)
	}
}

// securedProperties leave the controller's port open, and so make its anonymous callers super users too.
func securedProperties(site *secured.Site) []string {
	const listener, modules = "listener.name.plaintext.", "org.apache.kafka.common.security."
	scram := modules + "scram.ScramLoginModule required;"
	return append([]string{
		"listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT", "inter.broker.listener.name=PLAINTEXT",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + site.Key, "ssl.truststore.type=PEM", "ssl.truststore.location=" + site.CA,
		"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512,PLAIN,OAUTHBEARER", "sasl.mechanism.inter.broker.protocol=PLAIN",
		fmt.Sprintf(`%splain.sasl.jaas.config=%splain.PlainLoginModule required username="admin" password=%[3]q user_admin=%[3]q;`, listener, modules, secured.AdminPassword),
		listener + "scram-sha-256.sasl.jaas.config=" + scram, listener + "scram-sha-512.sasl.jaas.config=" + scram,
		listener + "oauthbearer.sasl.jaas.config=" + modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="nobody";`,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:admin;User:ANONYMOUS",
	}, oneNodeProperties...)
}

// upsertion gives a user userPassword.
func upsertion(user, name string) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	mechanism := sasl.SCRAM(name)
	hash, salt := sasl.Hash(mechanism), []byte("salt")
	salted, err := pbkdf2.Key(hash, userPassword, salt, sasl.Iterations, hash().Size())
	if err != nil {
		panic(err)
	}
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: int8(mechanism), Iterations: sasl.Iterations, Salt: salt, SaltedPassword: salted}
}

func upsert(items ...kmsg.AlterUserSCRAMCredentialsRequestUpsertion) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: items}
}

// newUser creates one with a credential for SCRAM-SHA-256, and returns its name.
func (s *scene) newUser(name string) string {
	s.do(upsert(upsertion(s.name(name), sasl.SCRAMSHA256)))
	s.settleIfNeeded()
	return s.name(name)
}

func (s *scene) settleIfNeeded() {
	if s.unsettled {
		s.settle()
	}
}

// as acts on new connections, which log in as a user of newUser's. The empty name is admin's.
func (s *scene) as(user string, act func()) {
	if user == s.user {
		act()
		return
	}
	before := s.user
	s.user = user
	s.meanwhile(act)
	s.user = before
}

// logIn is for each connection that a scene dials on a secured side.
func (s *scene) logIn(c conn) {
	v := visit{s, c, 1, 2}
	var outcome string
	if s.user == "" {
		v.shake(sasl.Plain)
		outcome = codeOf(v.say("\x00admin\x00" + secured.AdminPassword))
	} else {
		outcome = v.prove(sasl.SCRAMSHA256, s.user, userPassword)
	}
	if outcome != "NONE" {
		s.check(fmt.Errorf("user %q cannot log in: %s", s.user, outcome))
	}
}

// visit is a connection on which a story logs in by itself, with these versions of the two requests.
type visit struct {
	*scene
	conn                    conn
	handshake, authenticate int16
}

func (s *scene) visit() visit {
	return visit{s, s.dialStranger(), s.versionOf(kmsg.SASLHandshake), s.versionOf(kmsg.SASLAuthenticate)}
}

func (v visit) post(request kmsg.Request) pending { return v.send(v.conn, frameOf(request), request) }

func (v visit) offer(mechanism string) pending {
	return v.post(&kmsg.SASLHandshakeRequest{Version: v.handshake, Mechanism: mechanism})
}

func (v visit) message(text string) pending {
	return v.post(&kmsg.SASLAuthenticateRequest{Version: v.authenticate, SASLAuthBytes: []byte(text)})
}

func (v visit) shake(mechanism string) { v.offer(mechanism).read() }

// say returns nil if the connection closed. After a handshake of version 0 there is no request around a message.
func (v visit) say(text string) *kmsg.SASLAuthenticateResponse {
	if v.handshake > 0 {
		response, _ := v.message(text).read().response.(*kmsg.SASLAuthenticateResponse)
		return response
	}
	v.check(v.conn.send(sized(append(make([]byte, 4), text...))))
	answer, err := v.conn.receiveFrame()
	if errors.Is(err, errClosed) {
		return nil
	}
	v.check(err)
	return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: answer}
}

func codeOf(response *kmsg.SASLAuthenticateResponse) string {
	if response == nil {
		return "closed"
	}
	return errorName(response.ErrorCode)
}

// prove runs SCRAM to its end, and returns its last code.
func (v visit) prove(mechanism, user, password string) string {
	v.shake(mechanism)
	prover, err := sasl.Hash(sasl.SCRAM(mechanism)).NewClientUnprepped(user, password, "")
	v.check(err)
	for conversation, answer := prover.NewConversation(), ""; ; {
		text, err := conversation.Step(answer)
		v.check(err)
		if conversation.Done() {
			return "NONE"
		}
		response := v.say(text)
		if codeOf(response) != "NONE" {
			return codeOf(response)
		}
		answer = string(response.SASLAuthBytes)
	}
}

// fate says whether the connection serves an ordinary request.
func (v visit) fate() string {
	if v.post(&kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{}}).read().response == nil {
		return "closed"
	}
	return "served"
}
