package secured

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
)

// Audience is that of an Issuer's good tokens.
const Audience = "echolog"

// Issuer is an OpenID Connect provider on loopback.
//
// Its /token takes a client's id as the user, and its secret as how long the token lasts, such as "1h".
// Any other secret gets a token for another audience.
type Issuer struct {
	URL string
	// Down has every request fail.
	Down atomic.Bool
	// Fetches counts the requests for its keys.
	Fetches atomic.Int64

	tb  testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// NewIssuer lasts as long as the test.
func NewIssuer(tb testing.TB) *Issuer {
	i := &Issuer{tb: tb}
	i.Rotate()
	server := httptest.NewUnstartedServer(http.HandlerFunc(i.serve))
	i.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	tb.Cleanup(server.Close)
	return i
}

// Rotate withdraws the signing key, and publishes a new one.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(i.tb, err)
	i.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Claims are those of a good token.
func (i *Issuer) Claims(user string, lifetime time.Duration) jwt.Claims {
	now := time.Now()
	return jwt.Claims{Issuer: i.URL, Subject: user, Audience: jwt.Audience{Audience}, IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(lifetime))}
}

// Sign returns a token under the current key.
func (i *Issuer) Sign(claims jwt.Claims) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil)
	require.NoError(i.tb, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	require.NoError(i.tb, err)
	return token
}

// Token returns a good token.
func (i *Issuer) Token(user string, lifetime time.Duration) string {
	return i.Sign(i.Claims(user, lifetime))
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	switch {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = out.Encode(map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	case r.URL.Path == "/keys":
		i.Fetches.Add(1)
		public, _ := i.key.Load().Public().MarshalJSON()
		_ = out.Encode(map[string][]json.RawMessage{"keys": {[]byte(`{"kty":"of-the-future"}`), public}})
	case r.URL.Path == "/token":
		user, secret, _ := r.BasicAuth()
		lifetime, err := time.ParseDuration(secret)
		claims := i.Claims(user, lifetime)
		if err != nil {
			claims = i.Claims(user, time.Hour)
			claims.Audience = jwt.Audience{"another service"}
		}
		_ = out.Encode(map[string]string{"access_token": i.Sign(claims), "token_type": "Bearer"})
	default:
		http.NotFound(w, r)
	}
}
