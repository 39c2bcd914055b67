package login

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/echolog/echolog/internal/sasl"
)

// maxSCRAMBytes bounds a first message, which is kept until the second.
const maxSCRAMBytes = 2 << 10

// scramExchange lies between SCRAM's two rounds (RFC 5802):
//
//	client: n,,n=USER,r=NONCE            broker: r=NONCE+MORE,s=SALT,i=ITERATIONS
//	client: c=biws,r=NONCE+MORE,p=PROOF  broker: v=SIGNATURE
type scramExchange struct {
	conversation     *scram.ServerConversation
	found            account
	first, challenge string
}

func (a *Attempt) beginSCRAM(message string) (challenge string, err error) {
	mechanism, exchange := sasl.SCRAM(a.Mechanism), &scramExchange{first: message}
	var unavailable error
	server, err := sasl.Hash(mechanism).NewServer(func(name string) (scram.StoredCredentials, error) {
		exchange.found, unavailable = a.verifier.find(name, mechanism)
		c := exchange.found.credential
		return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(c.Salt), Iters: int(c.Iterations)}, StoredKey: c.StoredKey, ServerKey: c.ServerKey}, unavailable
	})
	if err != nil || len(message) > maxSCRAMBytes {
		return "", a.refuseMalformed()
	}
	exchange.conversation = server.WithNonceGenerator(rand.Text).NewConversation()
	exchange.challenge, err = exchange.conversation.Step(message)
	switch actingAs := exchange.conversation.AuthzID(); {
	case unavailable != nil:
		return "", unavailable
	case err != nil:
		return "", a.refuseMalformed()
	case actingAs != "" && actingAs != exchange.found.User:
		return "", refuseActing(exchange.found.User)
	}
	a.scram = exchange
	return exchange.challenge, nil
}

func (a *Attempt) finishSCRAM(message string) (signature string, identity *Identity, err error) {
	exchange := a.scram
	if exchange.conversation.Done() {
		return "", nil, a.refuseMalformed()
	}
	signature, _ = exchange.conversation.Step(message) // Its error quotes the message.
	proved := exchange.conversation.Valid()
	if !proved {
		signature, proved = exchange.checkRepeatedNonce(message)
	}
	if !proved || exchange.found.missing != "" {
		return "", nil, a.refusePassword(exchange.found)
	}
	return signature, &exchange.found.Identity, nil
}

// checkRepeatedNonce is for librdkafka before 2.6.1, which puts its own nonce once more before the agreed one.
// Kafka accepts that, and the library cannot. The proof still covers the whole exchange, our nonce included.
func (e *scramExchange) checkRepeatedNonce(message string) (signature string, proved bool) {
	bare, unbound := strings.CutPrefix(e.first, "n,,")
	_, ownNonce, _ := strings.Cut(bare, ",r=")
	agreedNonce, _, _ := strings.Cut(strings.TrimPrefix(e.challenge, "r="), ",")
	signed := "c=biws,r=" + ownNonce + agreedNonce
	encoded, fits := strings.CutPrefix(message, signed+",p=")
	clientKey, err := base64.StdEncoding.DecodeString(encoded)
	c := e.found.credential
	if !unbound || !fits || err != nil || len(clientKey) != len(c.StoredKey) {
		return "", false
	}
	transcript := bare + "," + e.challenge + "," + signed
	subtle.XORBytes(clientKey, clientKey, sasl.HMAC(c.Mechanism, c.StoredKey, transcript))
	if !hmac.Equal(sasl.Digest(c.Mechanism, clientKey), c.StoredKey) {
		return "", false
	}
	return "v=" + base64.StdEncoding.EncodeToString(sasl.HMAC(c.Mechanism, c.ServerKey, transcript)), true
}
