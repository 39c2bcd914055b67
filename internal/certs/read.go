package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const maxFileBytes = 4 << 20

// Files are paths of PEM files. Cert and Key go together, and any may be empty.
type Files struct{ Cert, Key, CA string }

// Loaded is what Files held at one moment.
type Loaded struct {
	// Certificate is nil without Files.Cert, and Chain is its parsed form.
	Certificate *tls.Certificate
	Chain       []*x509.Certificate
	// CAs is nil without Files.CA.
	CAs *x509.CertPool
	// CertExpiry is when the first of Chain expires, and CAExpiry when the last of CAs does.
	CertExpiry, CAExpiry time.Time
}

// contents are those of Files.
type contents struct{ cert, key, ca string }

// Read reads and checks the files.
func Read(files Files) (*Loaded, error) {
	read, err := files.read()
	if err != nil {
		return nil, err
	}
	return files.parse(read)
}

// ClientConfig trusts CAs, or else the system's roots, and shows Certificate to a server that asks.
func (l *Loaded) ClientConfig() *tls.Config {
	config := &tls.Config{RootCAs: l.CAs, MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true}
	if l.Certificate != nil {
		// Left to choose, crypto/tls withholds a certificate of another CA, and nobody learns why.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return l.Certificate, nil }
	}
	return config
}

func (f Files) read() (read contents, err error) {
	if (f.Cert == "") != (f.Key == "") {
		return read, errors.New("a certificate and its key go together; give both files")
	}
	var problems [3]error
	read.cert, problems[0] = readFile(f.Cert)
	read.key, problems[1] = readFile(f.Key)
	read.ca, problems[2] = readFile(f.CA)
	return read, errors.Join(problems[:]...)
}

func readFile(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%q is larger than %d MiB; name a PEM file", path, maxFileBytes>>20)
	}
	// Files that were joined may each have begun with a byte order mark.
	return string(bytes.ReplaceAll(content, []byte("\xef\xbb\xbf"), nil)), err
}

func (f Files) parse(read contents) (loaded *Loaded, err error) {
	loaded = new(Loaded)
	if f.Cert != "" {
		if loaded.Chain, err = parseCertificates(f.Cert, read.cert); err != nil {
			return nil, err
		}
		if loaded.Certificate, err = f.parsePair(read); err != nil {
			return nil, err
		}
		loaded.CertExpiry = loaded.Chain[0].NotAfter
		for _, certificate := range loaded.Chain {
			if certificate.NotAfter.Before(loaded.CertExpiry) {
				loaded.CertExpiry = certificate.NotAfter
			}
		}
	}
	if f.CA != "" {
		authorities, err := parseCertificates(f.CA, read.ca)
		if err != nil {
			return nil, err
		}
		loaded.CAs = x509.NewCertPool()
		for _, authority := range authorities {
			loaded.CAs.AddCert(authority)
			if authority.NotAfter.After(loaded.CAExpiry) {
				loaded.CAExpiry = authority.NotAfter
			}
		}
	}
	return loaded, nil
}

func (f Files) parsePair(read contents) (*tls.Certificate, error) {
	key := []byte(read.key)
	if bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")) {
		return nil, fmt.Errorf("the key in %q has a passphrase; remove it with: openssl pkey -in FILE -out NEW_FILE", f.Key)
	}
	pair, err := tls.X509KeyPair([]byte(read.cert), key)
	if err != nil {
		return nil, fmt.Errorf("%q must hold the PEM key of the first certificate in %q: %w", f.Key, f.Cert, err)
	}
	return &pair, nil
}

func parseCertificates(path, content string) (certificates []*x509.Certificate, err error) {
	for block, rest := pem.Decode([]byte(content)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d in %q is damaged: %w", len(certificates)+1, path, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%q has no certificate; give a PEM file, with a line -----BEGIN CERTIFICATE-----", path)
	}
	return certificates, nil
}
