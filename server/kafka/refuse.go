package kafka

import (
	"bytes"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

// What we lack, as the broker's log puts it.
const (
	noTransactions = "a Kafka client asked for transactions, which are not supported; remove its transactional.id"
	noSASL         = "a Kafka client asked for SASL, which is not supported; set security.protocol=PLAINTEXT"
	noTLS          = "a client began a TLS handshake, which is not supported; connect in plain text"
	noOldFormats   = "a Kafka client sent a message format from before Kafka 0.11, which is not supported; set it to a later version"
)

// Clients retry, so each kind of warning is logged at most this often.
const warningInterval = 10 * time.Second

type warnings struct {
	mutex sync.Mutex
	// lastAt is keyed by constant messages, and so is bounded.
	lastAt map[string]time.Time
}

func (w *warnings) due(message string) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.lastAt[message]) < warningInterval {
		return false
	}
	if w.lastAt == nil {
		w.lastAt = make(map[string]time.Time)
	}
	w.lastAt[message] = time.Now()
	return true
}

func (h *handler) warn(message string, attributes ...any) {
	if h.warnings.due(message) {
		h.Logger.Warn(message, append(attributes, "client", h.conn.RemoteAddr().String())...)
	}
}

// drop closes the connection, and says why in the log since the client cannot be told.
func (h *handler) drop(cause error) {
	h.warn("closing a Kafka connection", "cause", cause)
	h.conn.Close()
}

// Refuse has no last words: Kafka's protocol has none.
func (h *handler) Refuse(prefix []byte, err error) []byte {
	if tlsHandshake := []byte{22, 3}; bytes.HasPrefix(prefix, tlsHandshake) {
		h.warn(noTLS)
	} else {
		h.warn("closing a Kafka connection", "cause", err)
	}
	return nil
}

// unsupported deals with an API or a version that is not advertised.
func (c *call) unsupported() error {
	err := unsupportedError(c.header)
	switch c.header.key {
	case kmsg.ApiVersions:
		// Version 0 is the one that every client can read. It then asks again.
		c.note(err)
		c.header.version = 0
		response := c.apiVersions(kmsg.NewPtrApiVersionsRequest())
		response.ErrorCode = int16(errcode.UnsupportedVersion)
		c.reply(response)
		return nil
	case kmsg.SASLHandshake:
		c.warn(noSASL)
		c.reply(&kmsg.SASLHandshakeResponse{ErrorCode: int16(errUnsupportedSASLMechanism)})
	case kmsg.SASLAuthenticate:
		c.warn(noSASL)
	case kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.TxnOffsetCommit:
		c.warn(noTransactions)
	default:
	}
	return err
}

func unsupportedError(h header) error {
	return errcode.Errorf(errcode.UnsupportedVersion, "API %d (%s) is not supported at version %d; use what ApiVersions lists", h.key, h.key.Name(), h.version)
}
