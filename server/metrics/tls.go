package metrics

import (
	"time"

	"github.com/echolog/echolog/server/handshake"
)

// Certificate is the state of the TLS files for one use. A time is zero without its file.
type Certificate struct {
	Use                  string
	CertExpiry, CAExpiry time.Time
	// Refused says that the files have changed, and could not be loaded.
	Refused bool
}

var (
	certificateExpiry = gauge("echolog_tls_certificate_expiry_timestamp_seconds", "When a certificate in use expires, or the last of the trusted CAs does.", "use", "file")
	reloadFailed      = gauge("echolog_tls_reload_failed", "1 while the TLS files cannot be loaded, and former ones are in use.", "use")
	handshakes        = counter("echolog_tls_handshakes_total", "TLS handshakes that callers began, by how they ended.", "port", "outcome")
	pendingHandshakes = gauge("echolog_tls_handshakes_pending", "TLS handshakes under way.", "port")
	brokenStreams     = counter("echolog_tls_streams_broken_total", "Client connections closed for a bad TLS record.")
)

func (s scrape) tls() {
	for _, certificate := range s.Certificates() {
		for file, expiry := range map[string]time.Time{"cert": certificate.CertExpiry, "ca": certificate.CAExpiry} {
			if !expiry.IsZero() {
				s.put(certificateExpiry, expiry.Unix(), certificate.Use, file)
			}
		}
		s.put(reloadFailed, count(certificate.Refused), certificate.Use)
	}
	clients := s.Reactor.Stats()
	s.put(brokenStreams, clients.BrokenStreams)
	s.handshakes("client", clients.Handshakes)
	s.handshakes("peer", s.Broker.PeerHandshakes())
}

func (s scrape) handshakes(port string, stats handshake.Stats) {
	s.put(pendingHandshakes, stats.Pending, port)
	for outcome, total := range stats.Ended {
		s.put(handshakes, total, port, handshake.Outcome(outcome).String())
	}
}
