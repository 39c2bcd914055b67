package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/handshake"
)

// A certificate proves that its holder is broker N if all of this holds:
//
//   - The brokers' CA signed it for a server. That leaves out a client's, whichever end dials.
//   - If it states roles, broker N is one of them.
//   - It is valid for the host of N's peer address. A caller with N's role is spared this.
//
// So with roles, or with a host to each broker, no broker can pose as another.

// Scheme begins the address of a port that speaks TLS.
const Scheme = "tls://"

// MaxHandshakes is for the Gate of a peer port. It is apart from the clients', whose floods must not reach it.
const MaxHandshakes = 128

// Trust is how brokers prove to each other who they are.
type Trust struct {
	// Source has this broker's certificate.
	Source *certs.Source
	// OwnCAFirst prefers the CA at the end of that certificate's chain to those of Source.
	OwnCAFirst bool
	// AllowPlain serves brokers that have no TLS yet, and dials them without it.
	AllowPlain bool
	Gate       *handshake.Gate
}

// roots is nil if there are none.
func (t *Trust) roots(loaded *certs.Loaded) *x509.CertPool {
	if last := loaded.Chain[len(loaded.Chain)-1]; t.OwnCAFirst && bytes.Equal(last.RawIssuer, last.RawSubject) {
		roots := x509.NewCertPool()
		roots.AddCert(last)
		return roots
	}
	return loaded.CAs
}

// CheckOwn says why other brokers with the same settings would refuse this one.
func (t *Trust) CheckOwn(loaded *certs.Loaded, id int32, address string) error {
	roots := t.roots(loaded)
	if roots == nil {
		return errors.New("no CA is known for the certificates of brokers; give tls-peer-ca")
	}
	if err := verifyChain(loaded.Chain, roots); err != nil {
		return fmt.Errorf("other brokers would refuse tls-cert: %w; it must be a server's certificate from the CA in tls-peer-ca", err)
	}
	if err := errors.Join(checkRole(loaded.Chain[0], id), certs.CheckHost(loaded.Chain[0], address)); err != nil {
		return fmt.Errorf("other brokers would refuse tls-cert: %w; make one for this broker-id and the host of peer-advertise", err)
	}
	return nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

func checkRole(certificate *x509.Certificate, id int32) error {
	if roles := certs.Roles(certificate); len(roles) > 0 && !slices.Contains(roles, certs.BrokerRole(id).String()) {
		return fmt.Errorf("the certificate is that of %.100q, not of broker %d", roles, id)
	}
	return nil
}

func (t *Trust) clientConfig(id int32, address string) *tls.Config {
	loaded := t.Source.Current()
	config := loaded.ClientConfig()
	config.RootCAs, config.MinVersion = t.roots(loaded), tls.VersionTLS13
	config.ServerName, _, _ = net.SplitHostPort(address)
	config.VerifyConnection = func(state tls.ConnectionState) error { return checkRole(state.PeerCertificates[0], id) }
	return config
}

func (t *Trust) serverConfig() *tls.Config {
	loaded := t.Source.Current()
	return &tls.Config{
		Certificates: []tls.Certificate{*loaded.Certificate}, MinVersion: tls.VersionTLS13,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		// crypto/tls would verify it as a client's, which is just what must not pass.
		ClientAuth:       tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, t.roots(loaded)) },
	}
}

// checkCaller refuses a caller over TLS whose certificate is not that of the broker that it claims to be.
func (t *Transport) checkCaller(c *Conn, id int32) error {
	if c.sealed == nil {
		return nil
	}
	certificate := c.sealed.conn.ConnectionState().PeerCertificates[0]
	err := checkRole(certificate, id)
	if err == nil && len(certs.Roles(certificate)) == 0 {
		err = t.checkRegisteredHost(c.ctx, certificate, id)
	}
	if err != nil {
		return errcode.Errorf(errcode.InvalidRequest, "the caller has not proved that it is broker %d: %v; give each broker its own --tls-cert", id, err)
	}
	return nil
}

func (t *Transport) checkRegisteredHost(ctx context.Context, certificate *x509.Certificate, id int32) error {
	if certs.CheckHost(certificate, t.PeerAddress(id)) == nil {
		return nil
	}
	// A broker calls as soon as it has registered, which this one may have yet to hear.
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	_ = t.SyncView(ctx) // Failing that, the view at hand decides.
	address := t.PeerAddress(id)
	if address == "" {
		return errors.New("that broker is not registered")
	}
	return certs.CheckHost(certificate, address)
}

// checkSender refuses a message in which a broker that has proved its id speaks for another.
func (c *Conn) checkSender(id int32) error {
	if c.sealed != nil && id != c.broker {
		return errcode.Errorf(errcode.InvalidRequest, "broker %d sent a message in the name of broker %d", c.broker, id)
	}
	return nil
}
