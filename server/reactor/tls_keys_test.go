package reactor

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const handshakeContent, dataContent = 22, 23

// keyedPeer writes the records of TLS 1.3 itself, since Go's client never updates its keys. Java's and OpenSSL's do.
type keyedPeer struct {
	sealedPeer

	secret   []byte
	sequence byte
}

func dialKeyed(t *testing.T) (*Reactor, *keyedPeer) {
	listeners, client := bothEnds(t)
	var keys bytes.Buffer
	client.KeyLogWriter = &keys
	r := start(t, Config{TLS: listeners}, echo)
	p := dialTLS(t, r, client)
	require.Equal(t, tls.TLS_AES_128_GCM_SHA256, p.ConnectionState().CipherSuite)
	secret, err := hex.DecodeString(regexp.MustCompile(`CLIENT_TRAFFIC_SECRET_0 \w+ (\w+)`).FindStringSubmatch(keys.String())[1])
	require.NoError(t, err)
	return r, &keyedPeer{sealedPeer: p, secret: secret}
}

func (p *keyedPeer) derive(label string, size byte) []byte {
	derived, err := hkdf.Expand(sha256.New, p.secret, string([]byte{0, size, byte(6 + len(label))})+"tls13 "+label+"\x00", int(size))
	require.NoError(p.t, err)
	return derived
}

func (p *keyedPeer) seal(content byte, data []byte) []byte {
	block, err := aes.NewCipher(p.derive("key", 16))
	require.NoError(p.t, err)
	aead, err := cipher.NewGCM(block)
	require.NoError(p.t, err)
	nonce, size := p.derive("iv", 12), len(data)+1+aead.Overhead()
	nonce[11] ^= p.sequence
	p.sequence++
	header := []byte{dataContent, 3, 3, byte(size >> 8), byte(size)}
	return slices.Concat(header, aead.Seal(nil, nonce, slices.Concat(data, []byte{content}), header))
}

func TestKeysChangeInMidStream(t *testing.T) {
	_, p := dialKeyed(t)
	for n := range 50 {
		request := frame(numbered(n, 100))
		records := slices.Concat(p.seal(dataContent, request[:50]), p.seal(handshakeContent, []byte{24, 0, 0, 1, 1}))
		p.secret, p.sequence = p.derive("traffic upd", sha256.Size), 0
		_, err := p.tap.Write(slices.Concat(records, p.seal(dataContent, request[50:])))
		require.NoError(t, err)
		// The reply can be read only if the broker's own update went before it.
		p.expect(numbered(n, 100))
	}
}

func TestALateHandshakeMessageIsNotGathered(t *testing.T) {
	r, p := dialKeyed(t)
	records := p.seal(handshakeContent, []byte{11, 3, 0, 0})
	for range 3 {
		records = append(records, p.seal(handshakeContent, make([]byte, 10_000))...)
	}
	_, err := p.tap.Write(records)
	require.NoError(t, err)
	await(t, r, func(s Stats) bool { return s.BrokenStreams == 1 && s.Connections == 0 })
}
