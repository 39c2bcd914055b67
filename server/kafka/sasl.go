package kafka

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

var loginAPIs = []api{
	{kmsg.SASLHandshake, 0, 1, answer((*call).saslHandshake)},
	{kmsg.SASLAuthenticate, 0, 2, func(c *call, request kmsg.Request) { c.saslAuthenticate(request.(*kmsg.SASLAuthenticateRequest)) }},
	{kmsg.DescribeUserSCRAMCredentials, 0, 0, answer((*call).describeUsers)},
	{kmsg.AlterUserSCRAMCredentials, 0, 0, answer((*call).alterUsers)},
}

// admit runs on the loop, before every request. For one of a login, release is not nil.
func admit(s *session.Session, key kmsg.Key) (release func(), err error) {
	switch key {
	case kmsg.SASLHandshake, kmsg.SASLAuthenticate:
		return s.HoldForLogin(), nil
	case kmsg.ApiVersions:
		return nil, s.AdmitGreeting()
	default:
		return nil, s.AdmitRequest()
	}
}

func (c *call) saslHandshake(request *kmsg.SASLHandshakeRequest) *kmsg.SASLHandshakeResponse {
	err := c.BeginLogin(request.Mechanism)
	response := &kmsg.SASLHandshakeResponse{ErrorCode: c.code(forAdmin, err)}
	if !errors.Is(err, errcode.IllegalSASLState) {
		response.SupportedMechanisms = c.Mechanisms()
	}
	c.bare.Store(err == nil && request.Version == 0)
	return response
}

func (c *call) saslAuthenticate(request *kmsg.SASLAuthenticateRequest) {
	reply, err := c.StepLogin(string(request.SASLAuthBytes))
	code := c.code(forAdmin, err)
	// Clients give up at any error here, and try again after a closed connection. Kafka also closes one that skips the handshake.
	if errcode.Of(err).Retriable() || errors.Is(err, errcode.IllegalSASLState) && c.Barred() {
		c.Close()
		return
	}
	c.reply(&kmsg.SASLAuthenticateResponse{
		ErrorCode: code, ErrorMessage: messageOrEmpty(err), SASLAuthBytes: []byte(reply.Message), SessionLifetimeMillis: reply.LifetimeMillis,
	})
}

// serveBare is for the frames after a handshake of version 0, which are a mechanism's messages and nothing
// more. They have no way to carry an error.
func (c *call) serveBare() {
	c.Name = labels[kmsg.SASLAuthenticate]
	reply, err := c.StepLogin(string(c.request.Frame.B))
	if err != nil {
		c.Note(err)
		c.Close()
		return
	}
	c.bare.Store(!reply.Done)
	c.request.Reply = append(binary.BigEndian.AppendUint32(c.request.Reply, uint32(len(reply.Message))), reply.Message...)
}

// messageOrEmpty is for the replies in which Kafka's message of success is not null.
func messageOrEmpty(err error) *string { return new(orEmpty(message(err))) }
