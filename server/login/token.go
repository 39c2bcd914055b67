package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// clockSkew is how far the issuer's clock may be ahead of ours. An expiry gets no such grace.
const clockSkew = time.Minute

// algorithms leaves out "none" and those with a shared key, which anyone could sign with a public one.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var errIssuerDown = errcode.Errorf(errcode.TimedOut, "the broker cannot fetch the keys of its OIDC issuer just now; try again")

// parseBearer reads the first message of OAUTHBEARER (RFC 7628), where ^ is the byte 1:
//
//	n,[a=USER],^auth=Bearer TOKEN^[KEY=VALUE^]...^
func parseBearer(message string) (token, actingAs string, ok bool) {
	header, pairs, _ := strings.Cut(message, "\x01")
	header, unbound := strings.CutPrefix(header, "n,")
	header, closed := strings.CutSuffix(header, ",")
	actingAs, named := strings.CutPrefix(header, "a=")
	pairs, ended := strings.CutSuffix(pairs, "\x01\x01")
	if !unbound || !closed || !ended || !named && header != "" {
		return "", "", false
	}
	for pair := range strings.SplitSeq(pairs, "\x01") {
		if value, found := strings.CutPrefix(pair, "auth="); found {
			scheme, token, _ := strings.Cut(value, " ")
			return strings.TrimSpace(token), strings.NewReplacer("=2C", ",", "=3D", "=").Replace(actingAs), strings.EqualFold(scheme, "Bearer")
		}
	}
	return "", "", false
}

// checkToken returns a *RefusalError for a bad token. No error quotes a token, or what the library says of one.
func (v *Verifier) checkToken(ctx context.Context, a *Attempt, text string) (Identity, error) {
	arrived := time.Now()
	token, err := jwt.ParseSigned(text, algorithms)
	if err != nil {
		return Identity{}, refuseOpenly("the token is not a JWT with a public-key signature")
	}
	var claims tokenClaims
	var signed bool
	keys := v.issuer.keys.Load()
	verify := func() { signed = claims.read(token, keys) }
	err = a.work(ctx, verify)
	if err == nil && !signed { // The issuer may have a new key.
		if keys, err = v.issuer.keysSince(ctx, arrived); err == nil {
			err = a.work(ctx, verify)
		}
	}
	switch {
	case err != nil:
		return Identity{}, err
	case !signed && keys.failed:
		return Identity{}, errIssuerDown
	case !signed:
		return Identity{}, refuseOpenly("no key of the broker's issuer has signed the token")
	}
	return claims.identity(&v.issuer.config, time.Now())
}

type tokenClaims struct {
	jwt.Claims
	all map[string]json.RawMessage
	// malformed says that a registered claim has the wrong type.
	malformed bool
}

// read reports whether one of the keys has signed the token.
func (c *tokenClaims) read(token *jwt.JSONWebToken, set *keySet) bool {
	header := token.Headers[0]
	for _, key := range set.keys {
		fits := (header.KeyID == "" || header.KeyID == key.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm)
		if fits && token.Claims(key.Key) == nil {
			c.malformed = token.UnsafeClaimsWithoutVerification(&c.Claims, &c.all) != nil
			return true
		}
	}
	return false
}

func (c *tokenClaims) identity(config *IssuerConfig, now time.Time) (Identity, error) {
	var user string
	_ = json.Unmarshal(c.all[config.UserClaim], &user) // Any other type leaves it empty.
	err := c.ValidateWithLeeway(jwt.Expected{Issuer: config.URL, AnyAudience: jwt.Audience{config.Audience}, Time: now}, clockSkew)
	var problem string
	switch {
	case c.malformed:
		problem = "the token's claims are malformed"
	case errors.Is(err, jwt.ErrInvalidIssuer):
		problem = fmt.Sprintf("the token's issuer is not %q", config.URL)
	case errors.Is(err, jwt.ErrInvalidAudience):
		problem = fmt.Sprintf("the token is not for the audience %q", config.Audience)
	case c.Expiry == nil:
		problem = "the token has no expiry"
	case !now.Before(c.Expiry.Time()):
		problem = "the token has expired; get a new one"
	case err != nil:
		problem = "the token is not valid yet; check the clocks of the broker and the issuer"
	case naming.CheckUser(user) != nil:
		problem = fmt.Sprintf("the token's claim %q is not a user's name", config.UserClaim)
	case user == codec.AdminUser: // Whoever can get that name from the issuer must not own the cluster.
		problem = "a token cannot log in as admin; give its user another name, and rules"
	default:
		return Identity{User: user, Expires: c.Expiry.Time()}, nil
	}
	refusal := refuseOpenly(problem)
	refusal.User = user
	return Identity{}, refusal
}
