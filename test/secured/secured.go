// Package secured has what a test needs to log in: certificates, admin's password and an OIDC issuer on loopback.
//
// This package is not a public Go API.
package secured

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/test/harness"
)

// AdminPassword is what Site.AdminPasswordFile holds.
const AdminPassword = "admin-s3cret"

// Site is the files of a broker on loopback, and its issuer.
type Site struct {
	CA, Cert, Key, AdminPasswordFile string
	Issuer                           *Issuer

	tb        testing.TB
	dir       string
	authority *certs.Authority
}

// NewSite lasts as long as the test.
func NewSite(tb testing.TB) *Site {
	authority, root, err := certs.NewAuthority()
	require.NoError(tb, err)
	s := &Site{tb: tb, dir: tb.TempDir(), authority: authority, Issuer: NewIssuer(tb)}
	s.CA, s.AdminPasswordFile = s.File("ca.pem", string(root.Cert)), s.File("admin.txt", AdminPassword+"\r\n")
	s.Cert, s.Key = s.issue(certs.Subject{Name: "broker", Hosts: []string{"127.0.0.1", "localhost"}, Validity: time.Hour})
	return s
}

// File writes a file, and returns its path.
func (s *Site) File(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s.tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *Site) issue(subject certs.Subject) (cert, key string) {
	pair, err := s.authority.Issue(subject)
	require.NoError(s.tb, err)
	return s.File(subject.Name+".pem", string(pair.Cert)), s.File(subject.Name+"-key.pem", string(pair.Key))
}

// Certify returns the files of a client certificate. The key's also has the certificate.
func (s *Site) Certify(user string, validity time.Duration) (cert, key string) {
	return s.issue(certs.Subject{Name: user, Validity: validity})
}

// TLS trusts the broker. It shows a certificate, unless cert and key are empty.
func (s *Site) TLS(cert, key string) *tls.Config {
	loaded, err := certs.Read(certs.Files{CA: s.CA, Cert: cert, Key: key})
	require.NoError(s.tb, err)
	return loaded.ClientConfig()
}

// Flags have serve require a login, and take each kind on a further listener, with TLS.
func (s *Site) Flags(address string) []string {
	return []string{
		"--listen", "tls://" + address, "--tls-cert", s.Cert, "--tls-key", s.Key, "--tls-client-ca", s.CA,
		"--require-auth", "--admin-password-file", s.AdminPasswordFile, "--oidc-issuer", s.Issuer.URL, "--oidc-audience", Audience,
	}
}

// Broker is a process that runs with a Site's Flags.
type Broker struct {
	*harness.Broker
	*Site
	// TLSAddr is its listener with TLS. Addr has none.
	TLSAddr string
	Admin   *client.Client
}

// NewBroker starts one for the length of a test.
func NewBroker(tb testing.TB, flags ...string) *Broker {
	b := &Broker{Site: NewSite(tb), TLSAddr: harness.NewAddr(tb)}
	b.Broker = harness.NewBroker(tb, harness.BrokerOptions{Flags: append(b.Site.Flags(b.TLSAddr), flags...)})
	var err error
	b.Admin, err = client.Dial(tb.Context(), client.Config{Brokers: []string{b.TLSAddr}, TLS: b.TLS("", ""), User: "admin", Password: AdminPassword})
	require.NoError(tb, err)
	tb.Cleanup(b.Admin.Close)
	return b
}

// Metric returns the value of one series, given with its labels.
func Metric(tb testing.TB, metricsAddr, series string) int {
	page, err := harness.Get(tb.Context(), "http://"+metricsAddr+"/metrics")
	require.NoError(tb, err)
	match := regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + ` (\S+)`).FindStringSubmatch(page)
	require.NotNil(tb, match, "there is no series %s", series)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(tb, err)
	return int(value)
}

// Logins names a series of echolog_logins_total.
func Logins(mechanism, result string) string {
	return `echolog_logins_total{mechanism="` + mechanism + `",result="` + result + `"}`
}
