package login

import (
	"bytes"
	"crypto/sha3"
	"fmt"
	"math/big"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/internal/sasl"
)

const (
	maxShapes = 32
	// Kafka's Java client makes a salt of a random number of so many bits, written in base 36.
	javaSaltBits = 130
)

// shape is what a stranger can see of a credential, besides the salt's random part. Each tool that creates users has its own.
type shape struct {
	iterations int32
	// saltBytes is 0 for a salt of Kafka's Java client.
	saltBytes int
}

func shapeOf(credential codec.Credential) shape {
	if size := len(credential.Salt); size > 20 && size <= 26 && len(bytes.Trim(credential.Salt, "0123456789abcdefghijklmnopqrstuvwxyz")) == 0 {
		return shape{iterations: credential.Iterations}
	}
	return shape{credential.Iterations, len(credential.Salt)}
}

// shapes are those of one policy's users, and our own.
type shapes struct {
	of          *policy.Policy
	byMechanism map[codec.ScramMechanism][]shape
}

func (v *Verifier) shapesOf(current *policy.Policy) *shapes {
	if known := v.shapes.Load(); known != nil && known.of == current {
		return known
	}
	own := shape{sasl.Iterations, sasl.SaltBytes}
	found := &shapes{current, map[codec.ScramMechanism][]shape{codec.ScramSHA256: {own}, codec.ScramSHA512: {own}}}
	for _, user := range current.Users() {
		for _, credential := range user.Credentials {
			if list := found.byMechanism[credential.Mechanism]; len(list) < maxShapes && !slices.Contains(list, shapeOf(credential)) {
				found.byMechanism[credential.Mechanism] = append(list, shapeOf(credential))
			}
		}
	}
	v.shapes.Store(found)
	return found
}

// decoy makes up a credential for a name. SCRAM shows its salt and iterations to whoever asks, so those must
// look like some user's, be the same on every broker and after a restart, and be unforeseeable without the secret.
func (v *Verifier) decoy(current *policy.Policy, name string, mechanism codec.ScramMechanism) codec.Credential {
	secret := current.Secret()
	if secret == nil {
		secret = v.ownSecret
	}
	draw := func(sizeBytes int, purpose string) []byte {
		return sha3.SumSHAKE256(slices.Concat(secret, []byte(purpose), []byte{0}, []byte(name)), sizeBytes)
	}
	// The shape with the highest draw wins, so a shape that comes or goes changes no other's decoys.
	var chosen shape
	var highest []byte
	for _, candidate := range v.shapesOf(current).byMechanism[mechanism] {
		if drawn := draw(8, fmt.Sprint("shape", candidate)); bytes.Compare(drawn, highest) > 0 {
			chosen, highest = candidate, drawn
		}
	}
	purpose := fmt.Sprint("salt", mechanism, chosen)
	salt := draw(chosen.saltBytes, purpose)
	if chosen.saltBytes == 0 {
		number := new(big.Int).SetBytes(draw(32, purpose))
		salt = []byte(number.Rsh(number, 256-javaSaltBits).Text(36))
	}
	key := draw(sasl.Hash(mechanism)().Size(), "key")
	return codec.Credential{Mechanism: mechanism, Iterations: chosen.iterations, Salt: salt, StoredKey: key, ServerKey: key}
}
