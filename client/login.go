package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/xdg-go/scram"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/sasl"
)

// Mechanism is a way to log in.
type Mechanism string

const (
	// SCRAMSHA256 and SCRAMSHA512 prove a password without sending it, and have the broker prove that it knows the user.
	SCRAMSHA256 Mechanism = sasl.SCRAMSHA256
	SCRAMSHA512 Mechanism = sasl.SCRAMSHA512
	// Plain sends the password, and so needs TLS.
	Plain Mechanism = sasl.Plain
	// OAuthBearer sends a token, and so needs TLS.
	OAuthBearer Mechanism = sasl.OAuthBearer
)

// ErrAuthentication says that a broker refused the client's credentials, or wants some. It is not retried.
var ErrAuthentication error = errcode.AuthenticationFailed

const (
	// loginTimeout is as long as a broker waits for a login.
	loginTimeout = 10 * time.Second
	// refusedPause keeps a client with wrong credentials from pestering a broker.
	refusedPause = time.Second
	// minRenewalPause spaces out the renewals of a token that is about to expire.
	minRenewalPause = 200 * time.Millisecond
)

// mechanism is empty for a client that does not log in.
func (c *Config) mechanism() Mechanism {
	switch {
	case c.Token != nil:
		return cmp.Or(c.Mechanism, OAuthBearer)
	case c.User != "":
		return cmp.Or(c.Mechanism, SCRAMSHA256)
	}
	return c.Mechanism
}

func (c *Config) checkCredentials() error {
	mechanism := c.mechanism()
	switch mechanism {
	case "":
		if c.Password != "" {
			return errors.New("there is a password and no user: name the user")
		}
	case SCRAMSHA256, SCRAMSHA512, Plain:
		if c.User == "" || c.Token != nil {
			return fmt.Errorf("%s takes a user and a password, and no token", mechanism)
		}
		if err := sasl.CheckPassword(c.Password); err != nil {
			return fmt.Errorf("the password of user %q: %w", c.User, err)
		}
	case OAuthBearer:
		if c.Token == nil || c.User != "" || c.Password != "" {
			return fmt.Errorf("%s takes a token, and no user or password", mechanism)
		}
	default:
		return fmt.Errorf("there is no mechanism %q: use %s, %s, %s or %s", mechanism, SCRAMSHA256, SCRAMSHA512, Plain, OAuthBearer)
	}
	if c.TLS == nil && (mechanism == Plain || mechanism == OAuthBearer) {
		return fmt.Errorf("%s would show its secret to the network: turn TLS on", mechanism)
	}
	return nil
}

// newSCRAM returns nil for other mechanisms. All connections share the result, which hashes the password only once.
func (c *Config) newSCRAM() (*scram.Client, error) {
	if hash := sasl.Hash(sasl.SCRAM(string(c.mechanism()))); hash != nil {
		return hash.NewClientUnprepped(c.User, c.Password, "")
	}
	return nil, nil
}

// isRefusal reports whether a connection failed in a way that dialling again will not mend.
func isRefusal(err error) bool {
	return errors.Is(err, ErrAuthentication) || errors.Is(err, ErrTLS)
}

// loginStep sends one message of a login, and returns the answer.
type loginStep func(codec.LoginRequest) (codec.LoginReply, error)

// logIn returns how long the session lasts, or 0 if for ever.
func (c *Client) logIn(ctx context.Context, step loginStep) (lifetime time.Duration, err error) {
	var reply codec.LoginReply
	switch c.config.mechanism() {
	case Plain:
		reply, err = step(codec.LoginRequest{Mechanism: sasl.Plain, Message: "\x00" + c.config.User + "\x00" + c.config.Password})
	case OAuthBearer:
		reply, err = c.showToken(ctx, step)
	default:
		reply, err = c.provePassword(step)
	}
	switch {
	case errors.Is(err, errcode.InvalidRequest):
		return 0, errcode.Errorf(errcode.AuthenticationFailed, "its release has no logins; upgrade it, or give no credentials")
	case errors.Is(err, errcode.UnsupportedMechanism) || errors.Is(err, errcode.IllegalSASLState):
		return 0, errcode.Errorf(errcode.AuthenticationFailed, "%s", errcode.AsError(err).Message)
	case err == nil && !reply.Done:
		return 0, errNotNative
	}
	return time.Duration(reply.LifetimeMillis) * time.Millisecond, err
}

func (c *Client) provePassword(step loginStep) (reply codec.LoginReply, err error) {
	conversation := c.scram.NewConversation()
	for mechanism := string(c.config.mechanism()); ; mechanism = "" {
		message, err := conversation.Step(reply.Message)
		if err != nil { // It may quote the exchange, from which a password can be guessed.
			return reply, errcode.Errorf(errcode.AuthenticationFailed, "it did not prove that it knows user %q; check that the address is your broker's", c.config.User)
		}
		if conversation.Done() {
			return reply, nil
		}
		if reply, err = step(codec.LoginRequest{Mechanism: mechanism, Message: message}); err != nil {
			return reply, err
		}
	}
}

func (c *Client) showToken(ctx context.Context, step loginStep) (codec.LoginReply, error) {
	token, err := c.config.Token(ctx)
	if err != nil {
		return codec.LoginReply{}, fmt.Errorf("there is no token for it: %w", err)
	}
	if len(token) > sasl.MaxTokenBytes {
		return codec.LoginReply{}, errcode.Errorf(errcode.AuthenticationFailed, "the token has %d bytes and the limit is %d; get one with fewer claims", len(token), sasl.MaxTokenBytes)
	}
	reply, err := step(codec.LoginRequest{Mechanism: sasl.OAuthBearer, Message: "n,,\x01auth=Bearer " + token + "\x01\x01"})
	if err != nil || reply.Done {
		return reply, err
	}
	// RFC 7628 has the client acknowledge a refusal before it is final.
	return step(codec.LoginRequest{Message: "\x01"})
}

// logInFirst is for a connection on which nothing else is sent yet.
func (k *conn) logInFirst(ctx context.Context, socket net.Conn) (lifetime time.Duration, err error) {
	if k.client.config.mechanism() == "" {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	return k.client.logIn(ctx, func(request codec.LoginRequest) (codec.LoginReply, error) {
		return ask[codec.LoginReply](socket, codec.TypeLogin, request, loginTimeout)
	})
}

// renewLogin logs in again before each session ends, between other requests. It returns a broker's
// refusal. After any other failure it tries again, until the broker closes the connection.
func (k *conn) renewLogin(ctx context.Context, lifetime time.Duration) error {
	for ends := time.Now().Add(lifetime); ; {
		// Connections that share a token do not all renew at once.
		pause := time.Duration(float64(time.Until(ends)) * (0.7 + 0.1*rand.Float64()))
		select {
		case <-time.After(max(pause, minRenewalPause)):
		case <-ctx.Done():
			return ctx.Err()
		}
		lifetime, err := k.client.logIn(ctx, func(request codec.LoginRequest) (codec.LoginReply, error) {
			return callOn[codec.LoginReply](ctx, k, codec.TypeLogin, request)
		})
		if isRefusal(err) {
			return err
		}
		if err == nil {
			ends = time.Now().Add(lifetime)
		}
	}
}
