package login

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/sasl"
	"github.com/echolog/echolog/test/secured"
)

func trusting(tb testing.TB, provider *secured.Issuer) *Verifier {
	issuer, err := NewIssuer(IssuerConfig{URL: provider.URL, Audience: secured.Audience, UserClaim: "sub", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(tb, err)
	var running sync.WaitGroup
	running.Go(func() { issuer.Run(tb.Context()) })
	tb.Cleanup(running.Wait)
	return verifierOf(policyOf(tb, "secret"), issuer)
}

func bearer(token string) string { return "n,,\x01host=x\x01auth=Bearer " + token + "\x01\x01" }

// show skips the delay of the verdict.
func show(t *testing.T, v *Verifier, token string) (*Identity, error) {
	return v.Begin(sasl.OAuthBearer, here, ignore).checkBearer(t.Context(), bearer(token))
}

func TestATokenMustBeRightInEveryWay(t *testing.T) {
	t.Parallel()
	provider := secured.NewIssuer(t)
	v := trusting(t, provider)
	good := provider.Claims("alice", time.Hour)
	identity, err := show(t, v, provider.Sign(good))
	require.NoError(t, err)
	require.Equal(t, &Identity{User: "alice", Expires: good.Expiry.Time()}, identity)

	for want, spoil := range map[string]func(*jwt.Claims){
		"issuer is not":          func(c *jwt.Claims) { c.Issuer += "/other" },
		"not for the audience":   func(c *jwt.Claims) { c.Audience = nil },
		"has no expiry":          func(c *jwt.Claims) { c.Expiry = nil },
		"has expired":            func(c *jwt.Claims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(-time.Second)) },
		"not valid yet":          func(c *jwt.Claims) { c.NotBefore = jwt.NewNumericDate(time.Now().Add(time.Hour / 2)) },
		"is not a user's name":   func(c *jwt.Claims) { c.Subject = "ANONYMOUS" },
		"cannot log in as admin": func(c *jwt.Claims) { c.Subject = "admin" },
	} {
		claims := good
		spoil(&claims)
		_, err := show(t, v, provider.Sign(claims))
		require.ErrorContains(t, err, want)
		require.ErrorIs(t, err, errcode.AuthenticationFailed)
	}

	parts := strings.Split(provider.Sign(good), ".")
	shared, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil)
	require.NoError(t, err)
	withSharedKey, err := jwt.Signed(shared).Claims(good).Serialize()
	require.NoError(t, err)
	for name, token := range map[string]string{
		"unsigned":     base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"shared key":   withSharedKey,
		"other claims": parts[0] + "." + strings.Split(provider.Token("bob", time.Hour), ".")[1] + "." + parts[2],
	} {
		_, err := show(t, v, token)
		require.ErrorIs(t, err, errcode.AuthenticationFailed, name)
	}
}

func TestKeysFollowTheIssuerAndOutlastItsOutage(t *testing.T) {
	t.Parallel()
	provider := secured.NewIssuer(t)
	began, v := time.Now(), trusting(t, provider)
	first := provider.Token("alice", time.Hour)
	_, err := show(t, v, first)
	require.NoError(t, err)

	provider.Down.Store(true)
	provider.Rotate()
	second := provider.Token("alice", time.Hour)
	_, err = show(t, v, second)
	require.True(t, errcode.Of(err).Retriable(), "a client gives up at %v", err)
	_, err = show(t, v, first)
	require.NoError(t, err)

	provider.Down.Store(false)
	_, err = show(t, v, second)
	require.NoError(t, err)
	refusals := make(chan error)
	for range 30 {
		go func() { _, err := show(t, v, first); refusals <- err }()
	}
	for range 30 {
		require.ErrorContains(t, <-refusals, "no key of the broker's issuer")
	}
	require.LessOrEqual(t, provider.Fetches.Load(), int64(time.Since(began)/fetchPause)+1)
}

func TestKeysComeOnlyFromWhereNobodyCanForgeThem(t *testing.T) {
	for link, safe := range map[string]bool{
		"https://login.example.com/realm": true, "http://127.0.0.1:1": true, "http://[::1]": true, "http://localhost": true,
		"http://login.example.com": false, "http://127.0.0.1.example.com": false, "login.example.com": false, "https://a:hush@example.com": false,
	} {
		_, err := NewIssuer(IssuerConfig{URL: link})
		require.Equal(t, safe, err == nil, link)
		if err != nil {
			require.NotContains(t, err.Error(), "hush")
		}
	}
	issuer, err := NewIssuer(IssuerConfig{URL: "https://login.example.com"})
	require.NoError(t, err)
	require.Error(t, issuer.checkLink("http://127.0.0.1/keys"))
}

// FuzzMessages sends two messages under each mechanism. None has a password, and only one a token, that is right.
func FuzzMessages(f *testing.F) {
	provider := secured.NewIssuer(f)
	v := trusting(f, provider)
	_, err := v.issuer.keysSince(f.Context(), time.Now())
	require.NoError(f, err)
	f.Add("n,,n=only512,r=abc", "c=biws,r=abcabc,p=AAAA")
	f.Add("p=tls-unique,a=x=2C,n=x=2C,r=,m=1", "c=,r=,x=y,p=")
	f.Add("\x00only512\x00wrong", "")
	f.Add(bearer(provider.Token("admin", time.Hour)), "\x01")
	f.Add("n,a=x,\x01auth=bearer  e30.e30.\x01\x01", "\x01")
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, mechanism := range v.Mechanisms(true) {
			// The deadline cuts short a wait for new keys.
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			a := v.Begin(mechanism, here, ignore)
			for _, message := range []string{first, second} {
				_, identity, _ := a.check(ctx, message)
				require.Nil(t, identity)
			}
			cancel()
		}
	})
}

func FuzzSigningKeys(f *testing.F) {
	f.Add([]byte(`{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`))
	f.Add([]byte(`{"kty":"oct","k":"AAAA"}`))
	f.Add([]byte(`{"kty":"RSA","n":"AQ","e":"AQAB"}`))
	provider := secured.NewIssuer(f)
	claims := provider.Token("alice", time.Hour)
	var tokens []*jwt.JSONWebToken
	for _, algorithm := range algorithms {
		header := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"` + algorithm + `"}`))
		token, err := jwt.ParseSigned(header+"."+strings.SplitN(claims, ".", 2)[1], algorithms)
		require.NoError(f, err)
		tokens = append(tokens, token)
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		set := &keySet{keys: signingKeys([]json.RawMessage{key})}
		for _, token := range tokens {
			require.False(t, new(tokenClaims).read(token, set))
		}
	})
}
