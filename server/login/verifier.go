// Package login checks who a caller is: by SCRAM, by PLAIN, or by a token of an OpenID Connect issuer.
// It knows messages and no connections; package session decides what follows from its verdicts.
//
// A stranger learns only whether it got in. An unknown user has a made-up credential (decoy.go), and
// every refusal comes after the same delay (attempt.go).
//
// This package is not a public Go API.
package login

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/cores"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/internal/sasl"
)

// Config describes a Verifier.
type Config struct {
	// Policy has the users.
	Policy func() *policy.Policy
	// Admin returns admin's credentials, which may not be stored yet.
	Admin func() []codec.Credential
	// Issuer is nil if no token is trusted.
	Issuer *Issuer
}

// Verifier is what all logins of a broker share.
type Verifier struct {
	Suspects

	policy func() *policy.Policy
	admin  func() []codec.Credential
	issuer *Issuer
	// These are semaphores, whose waiters are served in order. See Attempt.work.
	slots, suspectsTurn chan struct{}
	// ownSecret makes decoys until the policy has a secret, which is while there is no user to hide.
	ownSecret []byte
	shapes    atomic.Pointer[shapes]
}

// NewVerifier starts nothing. The caller runs the Issuer.
func NewVerifier(config Config) *Verifier {
	return &Verifier{
		Suspects: Suspects{seed: maphash.MakeSeed(), began: time.Now()},
		policy:   config.Policy, admin: config.Admin, issuer: config.Issuer,
		slots: make(chan struct{}, max(2, cores.Count()/2)), suspectsTurn: make(chan struct{}, 1),
		ownSecret: []byte(rand.Text()),
	}
}

// Identity is who a caller has proved to be.
type Identity struct {
	User string
	// Created is that of a stored user, who may be deleted. It is 0 for admin, a token and a certificate.
	Created int64
	// Expires is zero for a password.
	Expires time.Time
}

// OfCertificate returns the user that a verified certificate names, if it names one.
func OfCertificate(certificate *x509.Certificate) (identity Identity, named bool) {
	if certificate == nil || naming.CheckUser(certificate.Subject.CommonName) != nil {
		return Identity{}, false
	}
	return Identity{User: certificate.Subject.CommonName, Expires: certificate.NotAfter}, true
}

// Mechanisms lists those that a connection may use. Two of them send their secret, and so need TLS.
func (v *Verifier) Mechanisms(encrypted bool) []string {
	mechanisms := []string{sasl.SCRAMSHA256, sasl.SCRAMSHA512}
	if encrypted {
		mechanisms = append(mechanisms, sasl.Plain)
	}
	if encrypted && v.issuer != nil {
		mechanisms = append(mechanisms, sasl.OAuthBearer)
	}
	return mechanisms
}

// Failures counts the attempts to fetch the keys that failed.
func (i *Issuer) Failures() int64 { return i.failures.Load() }

// account is what a name logs in against.
type account struct {
	Identity
	credential codec.Credential
	// missing is empty, or says why credential is a decoy.
	missing string
}

// find returns a user's credential for the first of the mechanisms that it has one for.
func (v *Verifier) find(name string, mechanisms ...codec.ScramMechanism) (account, error) {
	current := v.policy()
	user, exists := current.User(name)
	if name == codec.AdminUser {
		user = codec.User{Credentials: v.admin()}
	}
	if err := current.CheckSettled(); err != nil && user.Credentials == nil {
		return account{}, err // Clients give up at a refusal, and this passes.
	}
	// The decoy is made for every name, so that none is answered sooner.
	found := account{Identity: Identity{User: name, Created: user.Created}, credential: v.decoy(current, name, mechanisms[0]), missing: "no such user"}
	if exists {
		found.missing = "the user has no credential for this mechanism"
	}
	for _, mechanism := range mechanisms {
		for _, credential := range user.Credentials {
			if credential.Mechanism == mechanism {
				found.credential, found.missing = credential, ""
				return found, nil
			}
		}
	}
	return found, nil
}

func acquire(ctx context.Context, semaphore chan<- struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
