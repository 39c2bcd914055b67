package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/handshake"
	"github.com/echolog/echolog/server/peer"
	"github.com/echolog/echolog/zkmeta"
)

// hostPort is an address without its scheme.
func hostPort(address string) string { return strings.TrimPrefix(address, peer.Scheme) }

func speaksTLS(address string) bool { return strings.HasPrefix(address, peer.Scheme) }

func hostPorts(addresses []string) []string {
	bare := make([]string, len(addresses))
	for i, address := range addresses {
		bare[i] = hostPort(address)
	}
	return bare
}

// tlsListeners are indexes into Listen.
func (c Config) tlsListeners() (listeners []int) {
	for i, address := range c.Listen {
		if speaksTLS(address) {
			listeners = append(listeners, i)
		}
	}
	return listeners
}

func (c Config) peersUseTLS() bool { return c.ZooKeeper != "" && speaksTLS(c.PeerListen) }

func (c Config) checkTLS() error {
	for _, address := range slices.Concat(c.Listen, c.Advertise, []string{c.PeerListen, c.PeerAdvertise}) {
		if strings.Contains(hostPort(address), "://") {
			return fmt.Errorf("the address %.64q has an unknown scheme; write HOST:PORT, or tls://HOST:PORT", address)
		}
	}
	for i, address := range c.Advertise {
		if speaksTLS(address) && !speaksTLS(c.Listen[i]) {
			return fmt.Errorf("advertise %q is for listen %q, which has no TLS; put tls:// before that", address, c.Listen[i])
		}
	}
	listens := len(c.tlsListeners()) > 0 || speaksTLS(c.PeerListen)
	switch {
	case speaksTLS(c.PeerAdvertise) && !speaksTLS(c.PeerListen):
		return errors.New("peer-advertise has tls:// and peer-listen has not; put tls:// before that too")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("tls-cert and tls-key go together; give both")
	case listens && c.TLSCert == "":
		return errors.New("a tls:// address needs tls-cert and tls-key; echolog certs makes them")
	case !listens && c.TLSCert != "" && c.ZooKeeperTLSCA == "":
		return errors.New("tls-cert is given, but nothing would be encrypted; write listen as tls://HOST:PORT")
	case c.TLSClientCA != "" && !listens:
		return errors.New("tls-client-ca is given, but no listener has TLS; write listen as tls://HOST:PORT")
	case (c.TLSPeerCA != "" || c.PeerAllowPlain) && !speaksTLS(c.PeerListen):
		return errors.New("tls-peer-ca and peer-allow-plain are for a peer port with TLS; write peer-listen as tls://HOST:PORT")
	case (c.ZooKeeperTLSCert == "") != (c.ZooKeeperTLSKey == "") || c.ZooKeeperTLSCert != "" && c.ZooKeeperTLSCA == "":
		return errors.New("zookeeper-tls-cert and zookeeper-tls-key go together, and need zookeeper-tls-ca; give all three")
	case c.ZooKeeperOpenNodes && c.ZooKeeperCredentialsFile == "":
		return errors.New("zookeeper-open-nodes is for a broker with credentials; give zookeeper-credentials-file")
	}
	return nil
}

// listenerTLS returns the configuration of each client listener that has TLS.
func (s *Server) listenerTLS() (map[int]*tls.Config, error) {
	listeners := s.config.tlsListeners()
	if len(listeners) == 0 {
		return nil, nil
	}
	source, err := s.keyring.open("clients", certs.Files{Cert: s.config.TLSCert, Key: s.config.TLSKey, CA: s.config.TLSClientCA}, nil)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return clientPortTLS(source.Current()), nil
	}}
	configs := make(map[int]*tls.Config)
	for _, i := range listeners {
		configs[i] = config
	}
	return configs, nil
}

// aeadSuites are for TLS 1.2. All of TLS 1.3's are of that kind.
var aeadSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

func clientPortTLS(loaded *certs.Loaded) *tls.Config {
	config := &tls.Config{
		Certificates: []tls.Certificate{*loaded.Certificate}, MinVersion: tls.VersionTLS12, CipherSuites: aeadSuites,
		// Connections are long, so resuming saves little, and each is checked against the CAs of today.
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
	if loaded.CAs != nil {
		// Clients with a password share the listener.
		config.ClientCAs, config.ClientAuth = loaded.CAs, tls.VerifyClientCertIfGiven
	}
	return config
}

// refusePlain has no words for a Kafka client: its protocol has none, and Java's would
// take an alert for the length of a huge reply.
func refusePlain(prefix []byte) []byte {
	header, _, err := codec.ParseHeader(prefix[codec.LengthBytes:])
	if err != nil {
		return nil
	}
	refusal := errcode.Errorf(errcode.InvalidRequest, "this listener requires TLS; connect with --tls-ca FILE or --tls")
	reply := codec.AppendStatus(codec.BeginFrame(nil, header.Type, header.CorrelationID), refusal)
	codec.EndFrame(reply, 0)
	return reply
}

// warnOfUnnamedHosts is no error, since a proxy or the clients' settings may make up for it.
func (s *Server) warnOfUnnamedHosts() {
	for _, i := range s.config.tlsListeners() {
		if err := certs.CheckHost(s.keyring.certificate("clients"), s.addresses[i]); err != nil {
			s.config.Logger.Warn("clients will refuse tls-cert; make one that names the advertised host", "advertise", s.addresses[i], "error", err)
		}
	}
}

// peerTrust is nil for a peer port without TLS.
func (s *Server) peerTrust() (trust *peer.Trust, err error) {
	c := s.config
	if !c.peersUseTLS() {
		return nil, nil
	}
	address, err := advertised("peer-advertise", c.PeerAdvertise, c.PeerListen, ":0")
	if err != nil {
		return nil, err
	}
	trust = &peer.Trust{
		OwnCAFirst: c.TLSPeerCA == "", AllowPlain: c.PeerAllowPlain,
		Gate: handshake.NewGate(peer.MaxHandshakes, handshake.DefaultTimeout, c.Logger),
	}
	trust.Source, err = s.keyring.open("peers", certs.Files{Cert: c.TLSCert, Key: c.TLSKey, CA: cmp.Or(c.TLSPeerCA, c.TLSClientCA)},
		func(loaded *certs.Loaded) error { return trust.CheckOwn(loaded, c.BrokerID, address) })
	if err == nil && c.PeerAllowPlain {
		c.Logger.Warn("anyone who reaches the peer port can still pose as a broker; once all brokers have TLS, restart them without peer-allow-plain")
	}
	return trust, err
}

func (s *Server) openZooKeeper() (store zkmeta.Store, err error) {
	c := s.config
	security := zkmeta.Security{OpenNodes: c.ZooKeeperOpenNodes}
	if c.ZooKeeperTLSCA != "" {
		files := certs.Files{Cert: cmp.Or(c.ZooKeeperTLSCert, c.TLSCert), Key: cmp.Or(c.ZooKeeperTLSKey, c.TLSKey), CA: c.ZooKeeperTLSCA}
		source, err := s.keyring.open("zookeeper", files, nil)
		if err != nil {
			return nil, err
		}
		security.TLS = func() *tls.Config { return source.Current().ClientConfig() }
	}
	if c.ZooKeeperCredentialsFile != "" {
		if security.Credentials, err = zkmeta.ReadCredentials(c.ZooKeeperCredentialsFile); err != nil {
			return nil, fmt.Errorf("zookeeper-credentials-file: %w", err)
		}
		if security.TLS == nil {
			c.Logger.Warn("the password for ZooKeeper crosses the network in plain text; give zookeeper-tls-ca")
		}
	}
	if c.ZooKeeperOpenNodes {
		c.Logger.Warn("the nodes in ZooKeeper are still open to all; once all brokers have credentials, restart them without zookeeper-open-nodes")
	}
	return zkmeta.OpenSecureZooKeeper(c.ZooKeeper, c.SessionTimeout, security, c.Logger)
}
