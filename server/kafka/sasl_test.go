package kafka_test

import (
	"crypto/pbkdf2"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/sasl"
)

const adminPassword = "admin's password"

var loginScenarios = map[kmsg.Key]scenario{
	kmsg.SASLHandshake: handshakeScenario, kmsg.SASLAuthenticate: authenticateScenario,
	kmsg.DescribeUserSCRAMCredentials: usersScenario, kmsg.AlterUserSCRAMCredentials: usersScenario,
}

func adminPasswordFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(path, []byte(adminPassword), 0o600))
	return path
}

// prove runs SCRAM-SHA-256 for as long as send gets an answer, and reports whether it came to its end.
func (s *session) prove(user, password string, send func(message string) (answer string, ok bool)) bool {
	prover, err := sasl.Hash(codec.ScramSHA256).NewClientUnprepped(user, password, "")
	require.NoError(s.t, err)
	conversation := prover.NewConversation()
	for answer, ok := "", true; ok; {
		message, err := conversation.Step(answer)
		require.NoError(s.t, err)
		if conversation.Done() {
			break
		}
		answer, ok = send(message)
	}
	return conversation.Valid()
}

func (s *session) shakeHands(version int16) errcode.Code {
	return errcode.Code(ask[*kmsg.SASLHandshakeResponse](s, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: sasl.SCRAMSHA256}).ErrorCode)
}

// logIn returns the code of the last reply.
func (s *session) logIn(version int16, user, password string) (code errcode.Code) {
	require.Equal(s.t, errcode.OK, s.shakeHands(1))
	s.prove(user, password, func(message string) (string, bool) {
		response := ask[*kmsg.SASLAuthenticateResponse](s, &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: []byte(message)})
		code = errcode.Code(response.ErrorCode)
		return string(response.SASLAuthBytes), code == errcode.OK
	})
	return code
}

func (s *session) another() *session { return dialAddress(s.t, s.RemoteAddr().String()) }

func (s *session) sendBare(message string) (answer string, ok bool) {
	_, err := s.Write(framed([]byte(message)))
	require.NoError(s.t, err)
	var size uint32
	if binary.Read(s, binary.BigEndian, &size) != nil {
		return "", false
	}
	bytes := make([]byte, size)
	_, err = io.ReadFull(s, bytes)
	return string(bytes), err == nil
}

func handshakeScenario(s *session, version int16, _ string) {
	if version == 0 {
		wrong := s.another()
		require.Equal(s.t, []errcode.Code{errcode.OK, errcode.OK}, []errcode.Code{s.shakeHands(0), wrong.shakeHands(0)})
		require.True(s.t, s.prove("admin", adminPassword, s.sendBare))
		require.False(s.t, wrong.prove("admin", "wrong", wrong.sendBare))
	} else {
		require.Equal(s.t, errcode.OK, s.logIn(1, "admin", adminPassword))
	}
	require.Equal(s.t, errcode.IllegalSASLState, s.shakeHands(version))
	s.expectCode(errcode.OK, ask[*kmsg.DescribeUserSCRAMCredentialsResponse](s, &kmsg.DescribeUserSCRAMCredentialsRequest{}).ErrorCode)

	plain := s.another()
	refusal := ask[*kmsg.SASLHandshakeResponse](plain, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: sasl.Plain})
	s.expectCode(errcode.UnsupportedMechanism, refusal.ErrorCode)
	require.Equal(s.t, []string{sasl.SCRAMSHA256, sasl.SCRAMSHA512}, refusal.SupportedMechanisms)
	plain.expectEnd()
}

func authenticateScenario(s *session, version int16, _ string) {
	require.Equal(s.t, errcode.OK, s.another().logIn(version, "admin", adminPassword))
	require.Equal(s.t, errcode.AuthenticationFailed, s.logIn(version, "admin", "wrong"))
	s.expectEnd()
}

func usersScenario(s *session, _ int16, name string) {
	salted, err := pbkdf2.Key(sasl.Hash(codec.ScramSHA256), "password", []byte("salt"), 4096, 32)
	require.NoError(s.t, err)
	create := &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: name, Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: salted},
		{Name: "weak", Mechanism: 1, Iterations: 1, Salt: []byte("salt"), SaltedPassword: salted},
	}}
	s.expectCode(errcode.SecurityDisabled, ask[*kmsg.AlterUserSCRAMCredentialsResponse](s.another(), create).Results[0].ErrorCode)
	require.Equal(s.t, errcode.OK, s.logIn(2, "admin", adminPassword))
	results := ask[*kmsg.AlterUserSCRAMCredentialsResponse](s, create).Results
	s.expectCode(errcode.OK, results[0].ErrorCode)
	s.expectCode(errcode.UnacceptableCredential, results[1].ErrorCode)
	user := s.another()
	require.Equal(s.t, errcode.OK, user.logIn(2, name, "password"))

	describe := &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}, {Name: "weak"}}}
	described := ask[*kmsg.DescribeUserSCRAMCredentialsResponse](s, describe).Results
	require.Equal(s.t, []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{{Mechanism: 1, Iterations: 4096}}, described[0].CredentialInfos)
	s.expectCode(errcode.ResourceNotFound, described[1].ErrorCode)

	remove := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: name, Mechanism: 1}}}
	s.expectCode(errcode.OK, ask[*kmsg.AlterUserSCRAMCredentialsResponse](s, remove).Results[0].ErrorCode)
	user.expectEnd()
}
