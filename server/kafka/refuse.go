package kafka

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// What we lack, as the broker's log puts it.
const (
	noTransactions = "a Kafka client asked for transactions, which need feature level 2; run: echolog cluster upgrade"
	noTLS          = "a client began a TLS handshake on a listener without TLS; connect in plain text, or give the broker --listen tls://HOST:PORT"
	noOldFormats   = "a Kafka client sent a message format from before Kafka 0.11, which is not supported; set it to a later version"
)

// drop closes the connection, and says why in the log since the client cannot be told.
func drop(s *session.Session, cause error) {
	s.Warn("closing a Kafka connection", "cause", cause)
	s.Close()
}

// Refuse returns no reply: Kafka's protocol has none for a frame that cannot be read.
func (h *handler) Refuse(prefix []byte, err error) []byte {
	if tlsHandshake := []byte{22, 3}; bytes.HasPrefix(prefix, tlsHandshake) {
		h.session.Warn(noTLS)
	} else {
		h.session.Warn("closing a Kafka connection", "cause", err)
	}
	h.session.Observe(unknownAPI, errcode.TooLarge, time.Now())
	return nil
}

// unsupported deals with an API or a version that is not advertised.
func (c *call) unsupported() error {
	err := unsupportedError(c.header)
	if c.header.key != kmsg.ApiVersions {
		return err
	}
	// Version 0 is the one that every client can read. It then asks again.
	c.Note(err)
	c.header.version = 0
	response := c.apiVersions(kmsg.NewPtrApiVersionsRequest())
	response.ErrorCode = int16(errcode.UnsupportedVersion)
	response.ApiKeys = slices.DeleteFunc(response.ApiKeys, func(a kmsg.ApiVersionsResponseApiKey) bool { return a.ApiKey != response.Key() })
	c.reply(response)
	return nil
}

func unsupportedError(h header) error {
	return errcode.Errorf(errcode.UnsupportedVersion, "API %d (%s) is not supported at version %d; use what ApiVersions lists", h.key, h.key.Name(), h.version)
}
