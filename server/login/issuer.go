package login

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// keysInterval is how long a key that the issuer has withdrawn may still be trusted, while the issuer answers.
	keysInterval = 5 * time.Minute
	// fetchPause keeps tokens with made-up keys from turning us against the issuer.
	fetchPause       = 2 * time.Second
	fetchTimeout     = 5 * time.Second
	maxDocumentBytes = 1 << 20
	maxKeys          = 64
)

// IssuerConfig says whose tokens are trusted.
type IssuerConfig struct {
	URL, Audience string
	// UserClaim is the claim that names the user.
	UserClaim string
	// CAs defaults to the system's.
	CAs    *x509.CertPool
	Logger *slog.Logger
}

// Issuer follows the signing keys of an OpenID Connect provider. While that is down, the last keys stay in force.
type Issuer struct {
	config IssuerConfig
	client *http.Client
	// wanted asks for a fetch ahead of time.
	wanted   chan struct{}
	keys     atomic.Pointer[keySet]
	failures atomic.Int64
}

// keySet is the outcome of a fetch. It is immutable.
type keySet struct {
	keys []jose.JSONWebKey
	// asked is when the fetch began, and failed says that keys are from an earlier one.
	asked  time.Time
	failed bool
	// replaced is closed when the next fetch has ended.
	replaced chan struct{}
}

// NewIssuer contacts nobody: a broker starts whether or not its issuer is up.
func NewIssuer(config IssuerConfig) (*Issuer, error) {
	if err := checkURL(config.URL); err != nil {
		return nil, err
	}
	i := &Issuer{config: config, wanted: make(chan struct{}, 1)}
	i.client = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: config.CAs}, DisableKeepAlives: true},
		CheckRedirect: func(request *http.Request, earlier []*http.Request) error {
			if len(earlier) > 3 {
				return errors.New("too many redirects")
			}
			return i.checkLink(request.URL.String())
		},
	}
	i.keys.Store(&keySet{failed: true, replaced: make(chan struct{})})
	return i, nil
}

// checkURL refuses an address from which others on the network could forge keys.
func checkURL(text string) error {
	link, err := url.Parse(text)
	if err != nil || link.Host == "" || link.User != nil {
		return errors.New("it is not a URL without a password, such as https://login.example.com")
	}
	ip, _ := netip.ParseAddr(link.Hostname())
	if link.Scheme != "https" && (link.Scheme != "http" || !ip.IsLoopback() && link.Hostname() != "localhost") {
		return fmt.Errorf("%.200q must begin with https://, unless it is on loopback", text)
	}
	return nil
}

// checkLink is for where the issuer sends us, which must be no less safe than the issuer.
func (i *Issuer) checkLink(text string) error {
	if strings.HasPrefix(i.config.URL, "https:") && !strings.HasPrefix(text, "https:") {
		return fmt.Errorf("%.200q must begin with https://", text)
	}
	return checkURL(text)
}

// Run fetches the keys now and then, and on demand, until ctx ends.
func (i *Issuer) Run(ctx context.Context) {
	for warned := false; ; {
		last := i.keys.Load()
		next := &keySet{asked: time.Now(), replaced: make(chan struct{})}
		var err error
		if next.keys, err = i.fetchKeys(ctx); err != nil {
			next.keys, next.failed = last.keys, true
			i.failures.Add(1)
			if !warned && ctx.Err() == nil {
				i.config.Logger.Warn("cannot fetch the keys of the OIDC issuer; only tokens under keys that are known already pass", "issuer", i.config.URL, "error", err)
			}
		} else if warned {
			i.config.Logger.Info("fetched the keys of the OIDC issuer again", "issuer", i.config.URL)
		}
		warned = next.failed
		i.keys.Store(next)
		close(last.replaced)

		if sleep(ctx, fetchPause) != nil {
			return
		}
		interval := keysInterval
		if next.failed {
			interval = fetchTimeout
		}
		select {
		case <-i.wanted:
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
	}
}

// keysSince waits for the outcome of a fetch that began at or after since.
func (i *Issuer) keysSince(ctx context.Context, since time.Time) (*keySet, error) {
	for {
		set := i.keys.Load()
		if !set.asked.Before(since) {
			return set, nil
		}
		select {
		case i.wanted <- struct{}{}:
		default:
		}
		select {
		case <-set.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (i *Issuer) fetchKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	discovery, err := fetch[struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}](ctx, i.client, strings.TrimSuffix(i.config.URL, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return nil, err
	}
	if discovery.Issuer != i.config.URL {
		return nil, fmt.Errorf("it calls itself %.200q; give exactly that as oidc-issuer", discovery.Issuer)
	}
	if err := i.checkLink(discovery.KeysURL); err != nil {
		return nil, fmt.Errorf("its jwks_uri: %w", err)
	}
	published, err := fetch[struct {
		Keys []json.RawMessage `json:"keys"`
	}](ctx, i.client, discovery.KeysURL)
	if err != nil {
		return nil, err
	}
	if published.Keys == nil {
		return nil, errors.New("its jwks_uri has no list of keys")
	}
	return signingKeys(published.Keys), nil
}

// signingKeys passes over keys of other uses and of unknown kinds, which must not cost us the rest.
func signingKeys(published []json.RawMessage) (keys []jose.JSONWebKey) {
	for _, text := range published {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && slices.Contains([]string{"", "sig"}, key.Use) && len(keys) < maxKeys {
			keys = append(keys, key)
		}
	}
	return keys
}

func fetch[Document any](ctx context.Context, client *http.Client, link string) (document Document, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return document, err
	}
	response, err := client.Do(request)
	if err != nil {
		return document, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return document, fmt.Errorf("%s answers with status %d", link, response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(&document); err != nil {
		return document, fmt.Errorf("%s has no JSON document of up to %d bytes: %w", link, maxDocumentBytes, err)
	}
	return document, nil
}
