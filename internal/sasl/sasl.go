// Package sasl has what clients and brokers share of logging in: the names of the
// mechanisms, and the forms that a password takes. It is not a public API.
package sasl

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/xdg-go/scram"

	"github.com/echolog/echolog/codec"
)

// The mechanisms, by their registered names.
const (
	SCRAMSHA256 = "SCRAM-SHA-256"
	SCRAMSHA512 = "SCRAM-SHA-512"
	Plain       = "PLAIN"
	OAuthBearer = "OAUTHBEARER"
)

const (
	// Iterations and SaltBytes shape the credentials that we derive. The count is Kafka's default.
	Iterations = 4096
	SaltBytes  = 32

	// MaxPasswordBytes and MaxTokenBytes keep a login within the frames that a stranger may send.
	MaxPasswordBytes = 512
	MaxTokenBytes    = 15 << 10
)

// SCRAM returns the SCRAM mechanism of that name, and 0 for any other.
func SCRAM(name string) codec.ScramMechanism {
	switch name {
	case SCRAMSHA256:
		return codec.ScramSHA256
	case SCRAMSHA512:
		return codec.ScramSHA512
	}
	return 0
}

// Hash returns nil for a mechanism that is unknown.
func Hash(mechanism codec.ScramMechanism) scram.HashGeneratorFcn {
	switch mechanism {
	case codec.ScramSHA256:
		return scram.SHA256
	case codec.ScramSHA512:
		return scram.SHA512
	}
	return nil
}

// HMAC is SCRAM's keyed hash.
func HMAC(mechanism codec.ScramMechanism, key []byte, text string) []byte {
	mac := hmac.New(Hash(mechanism), key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Digest is SCRAM's plain hash.
func Digest(mechanism codec.ScramMechanism, data []byte) []byte {
	hash := Hash(mechanism)()
	hash.Write(data)
	return hash.Sum(nil)
}

// NewCredentials returns what a broker stores of a password, for each mechanism and under new salts.
func NewCredentials(password string) (credentials []codec.Credential, err error) {
	if err := CheckPassword(password); err != nil {
		return nil, fmt.Errorf("the password: %w", err)
	}
	for _, mechanism := range []codec.ScramMechanism{codec.ScramSHA256, codec.ScramSHA512} {
		credential := codec.Credential{Mechanism: mechanism, Iterations: Iterations, Salt: make([]byte, SaltBytes)}
		rand.Read(credential.Salt)
		if credential, err = Derive(credential, password); err != nil {
			return nil, err
		}
		credentials = append(credentials, credential)
	}
	return credentials, nil
}

// Derive returns like with the keys of a password. It takes milliseconds. As in Kafka's clients, the password is not normalised first.
func Derive(like codec.Credential, password string) (codec.Credential, error) {
	client, err := Hash(like.Mechanism).NewClientUnprepped("", password, "")
	if err != nil {
		return like, err
	}
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(like.Salt), Iters: int(like.Iterations)})
	like.StoredKey, like.ServerKey = stored.StoredKey, stored.ServerKey
	return like, err
}

// DeriveFromSalted is Derive for a password that a client has hashed already.
func DeriveFromSalted(like codec.Credential, salted []byte) codec.Credential {
	like.StoredKey = Digest(like.Mechanism, HMAC(like.Mechanism, salted, "Client Key"))
	like.ServerKey = HMAC(like.Mechanism, salted, "Server Key")
	return like
}

// CheckPassword refuses what some mechanism or client could not send.
func CheckPassword(password string) error { return check([]byte(password), MaxPasswordBytes) }

func check(secret []byte, maxBytes int) error {
	switch {
	case len(secret) == 0:
		return errors.New("it is empty")
	case len(secret) > maxBytes:
		return fmt.Errorf("it is longer than the limit of %d bytes", maxBytes)
	case !utf8.Valid(secret) || bytes.IndexByte(secret, 0) >= 0:
		return errors.New("it is not UTF-8 text; save it as that")
	case bytes.ContainsAny(secret, "\r\n"):
		return errors.New("it has more than one line")
	}
	return nil
}

// ReadSecret reads a password or a token, without the byte order mark and the
// line ends that an editor adds. No error quotes it.
func ReadSecret(in io.Reader, maxBytes int) (string, error) {
	const slackBytes = 64
	content, err := io.ReadAll(io.LimitReader(in, int64(maxBytes+slackBytes)))
	if err != nil {
		return "", err
	}
	if len(content) < maxBytes+slackBytes {
		content = bytes.TrimRight(bytes.TrimPrefix(content, []byte("\uFEFF")), "\r\n")
	}
	if err := check(content, maxBytes); err != nil {
		return "", err
	}
	return string(content), nil
}

// ReadSecretFile is ReadSecret for a file.
func ReadSecretFile(path string, maxBytes int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	secret, err := ReadSecret(file, maxBytes)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}
