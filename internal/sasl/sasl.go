// Package sasl has what clients and brokers share of logging in: the names of the
// mechanisms, and the forms that a password takes. It is not a public API.
package sasl

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/xdg-go/scram"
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
	MaxPasswordBytes = 1 << 10
	MaxTokenBytes    = 15 << 10
)

// Hash returns the hash of a SCRAM mechanism, and nil for any other.
func Hash(mechanism string) scram.HashGeneratorFcn {
	switch mechanism {
	case SCRAMSHA256:
		return scram.SHA256
	case SCRAMSHA512:
		return scram.SHA512
	}
	return nil
}

// NewSalt returns a random salt.
func NewSalt() []byte {
	salt := make([]byte, SaltBytes)
	rand.Read(salt)
	return salt
}

// Derive returns what a broker stores of a password. It takes milliseconds.
// As in Kafka's clients, the password is not normalised first.
func Derive(mechanism, password string, salt []byte, iterations int) (scram.StoredCredentials, error) {
	client, err := Hash(mechanism).NewClientUnprepped("", password, "")
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	return client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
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
