package zkmeta

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	maxCredentials      = 8
	maxCredentialsBytes = 4 << 10
)

// Credential is a user of ZooKeeper's digest scheme.
type Credential struct {
	user string
	// password is behind a pointer, so that printing a Credential shows an address.
	password *string
}

// ReadCredentials reads lines of the form USER:PASSWORD. No error quotes the file.
func ReadCredentials(path string) ([]Credential, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxCredentialsBytes+1))
	if err != nil {
		return nil, err
	}
	credentials, err := parseCredentials(string(content))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return credentials, nil
}

func parseCredentials(content string) (credentials []Credential, err error) {
	if len(content) > maxCredentialsBytes {
		return nil, fmt.Errorf("it is larger than %d KiB; write one line USER:PASSWORD", maxCredentialsBytes>>10)
	}
	for i, line := range strings.Split(strings.TrimPrefix(content, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		user, password, _ := strings.Cut(line, ":")
		// The server would hash other characters in the encoding of its own locale.
		if user == "" || password == "" || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fmt.Errorf("line %d: write USER:PASSWORD, in printable ASCII", i+1)
		}
		credentials = append(credentials, Credential{user: user, password: &password})
	}
	if len(credentials) == 0 {
		return nil, errors.New("it is empty; write one line USER:PASSWORD")
	}
	if len(credentials) > maxCredentials {
		return nil, fmt.Errorf("it has %d lines and the limit is %d; remove the users that are no longer needed", len(credentials), maxCredentials)
	}
	return credentials, nil
}
