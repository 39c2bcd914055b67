package login

import (
	"cmp"
	"context"
	"crypto/hmac"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/sasl"
)

const (
	// VerdictDelay is how long after its check began a refusal is told. It is far longer than any check.
	VerdictDelay = 250 * time.Millisecond
	// maxMessageBytes bounds a message of any mechanism.
	maxMessageBytes = sasl.MaxTokenBytes + 512
)

// RefusalError is why a login failed. As an error it has only what the caller may learn.
type RefusalError struct {
	// User is the name that was claimed, and Reason is for the audit.
	User, Reason string
	told         string
}

func (r *RefusalError) Error() string { return r.told }

// Unwrap gives a RefusalError its code.
func (r *RefusalError) Unwrap() error {
	return errcode.Errorf(errcode.AuthenticationFailed, "%s", r.told)
}

func refuseOpenly(reason string) *RefusalError { return &RefusalError{Reason: reason, told: reason} }

// refusePassword tells the same whatever the reason.
func (a *Attempt) refusePassword(found account) *RefusalError {
	return &RefusalError{
		User: found.User, Reason: cmp.Or(found.missing, "wrong password"),
		told: "the user or the password is wrong for " + a.Mechanism + "; check both, and the mechanism",
	}
}

// A message is never quoted: it may be a password, sent under the wrong mechanism.
func (a *Attempt) refuseMalformed() *RefusalError {
	return refuseOpenly("the message is not one of " + a.Mechanism)
}

func refuseActing(user string) *RefusalError {
	refusal := refuseOpenly("nobody may act as another user; leave the authorization id empty")
	refusal.User = user
	return refusal
}

// Attempt is one exchange of a mechanism's messages. It is for one goroutine at a time.
type Attempt struct {
	Mechanism string

	verifier *Verifier
	address  net.Addr
	refused  func(*RefusalError)
	// checked is when the latest check began.
	checked time.Time
	scram   *scramExchange
	// refusal is final. If tokenShown, it is told a message late.
	refusal    *RefusalError
	tokenShown bool
}

// Begin takes one of Mechanisms. refused hears of a refusal at once, even if the caller does not wait for it.
func (v *Verifier) Begin(mechanism string, address net.Addr, refused func(*RefusalError)) *Attempt {
	return &Attempt{Mechanism: mechanism, verifier: v, address: address, refused: refused}
}

// Step answers a message, and blocks. With no error and no identity, the exchange goes on. An
// error that is no *RefusalError says nothing of the caller, who may try again.
func (a *Attempt) Step(ctx context.Context, message string) (reply string, identity *Identity, err error) {
	if a.refusal != nil {
		return "", nil, a.refusal
	}
	a.checked = time.Now()
	reply, identity, err = a.check(ctx, message)
	// A suspect waits for good news too. Otherwise it would take a moment's silence for bad news, and guess again.
	delayed := identity != nil && a.verifier.Has(a.address)
	if refusal, refused := errors.AsType[*RefusalError](err); refused {
		a.refusal, delayed = refusal, true
		a.verifier.Blame(a.address)
		a.refused(refusal)
	}
	if delayed {
		if err := sleep(ctx, time.Until(a.checked.Add(VerdictDelay))); err != nil {
			return "", nil, err
		}
	}
	if a.refusal != nil && a.tokenShown {
		return `{"status":"invalid_token"}`, nil, nil // RFC 7628 has the client acknowledge this first.
	}
	return reply, identity, err
}

func (a *Attempt) check(ctx context.Context, message string) (reply string, identity *Identity, err error) {
	switch {
	case len(message) > maxMessageBytes:
		err = a.refuseMalformed()
	case a.Mechanism == sasl.Plain:
		identity, err = a.checkPlain(ctx, message)
	case a.Mechanism == sasl.OAuthBearer:
		identity, err = a.checkBearer(ctx, message)
	case a.scram == nil:
		reply, err = a.beginSCRAM(message)
	default:
		reply, identity, err = a.finishSCRAM(message)
	}
	return reply, identity, err
}

// work runs a costly check in its turn. Suspects share one slot, and rest for as long as they
// work, so a flood of wrong passwords takes half a core and keeps nobody else waiting.
func (a *Attempt) work(ctx context.Context, check func()) error {
	v := a.verifier
	if v.Has(a.address) {
		if err := acquire(ctx, v.suspectsTurn); err != nil {
			return err
		}
		defer func(began time.Time) {
			time.Sleep(min(time.Since(began), VerdictDelay/4))
			<-v.suspectsTurn
		}(time.Now())
	}
	if err := acquire(ctx, v.slots); err != nil {
		return err
	}
	defer func() { <-v.slots }()
	a.checked = time.Now()
	check()
	return nil
}

// checkPlain reads RFC 4616's message: whom to act as, the user and the password, between zero bytes.
func (a *Attempt) checkPlain(ctx context.Context, message string) (*Identity, error) {
	fields := strings.SplitN(message, "\x00", 4)
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return nil, a.refuseMalformed()
	}
	actingAs, user, password := fields[0], fields[1], fields[2]
	if actingAs != "" && actingAs != user {
		return nil, refuseActing(user)
	}
	found, err := a.verifier.find(user, codec.ScramSHA256, codec.ScramSHA512)
	if err != nil {
		return nil, err
	}
	matches := false
	err = a.work(ctx, func() {
		derived, err := sasl.Derive(found.credential, password)
		matches = err == nil && hmac.Equal(derived.StoredKey, found.credential.StoredKey)
	})
	if err != nil {
		return nil, err
	}
	if !matches || found.missing != "" {
		return nil, a.refusePassword(found)
	}
	return &found.Identity, nil
}

func (a *Attempt) checkBearer(ctx context.Context, message string) (*Identity, error) {
	token, actingAs, ok := parseBearer(message)
	if !ok {
		return nil, a.refuseMalformed()
	}
	a.tokenShown = true
	identity, err := a.verifier.checkToken(ctx, a, token)
	if err != nil {
		return nil, err
	}
	if actingAs != "" && actingAs != identity.User {
		return nil, refuseActing(identity.User)
	}
	return &identity, nil
}
