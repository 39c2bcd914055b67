// Package certs makes certificates for a small cluster, and reads those that a broker or a
// client is given.
//
// This package is not a public Go API.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"slices"
	"time"
)

const (
	authorityValidity = 10 * 365 * 24 * time.Hour
	// clockSlack lets a machine whose clock is behind accept a new certificate.
	clockSlack = time.Hour
)

// Authority is a CA with its key.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// Subject is whom a certificate is for.
type Subject struct {
	// Name is the common name, which for a client is its user.
	Name string
	// Hosts are names and IP addresses. With none, the certificate is only good for a client.
	Hosts []string
	// Role is nil, or narrows which server this is.
	Role     *url.URL
	Validity time.Duration
}

// Pair is a certificate and its key, in PEM.
type Pair struct {
	// Cert ends with the CA's certificate.
	Cert []byte
	// Key is followed by Cert, so that it alone is a key store for Java.
	Key []byte
}

// NewAuthority makes a CA, and returns what is to be kept of it.
func NewAuthority() (*Authority, Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, Pair{}, err
	}
	template := &x509.Certificate{
		// Some libraries find a CA by its name alone, so two in one file must differ.
		Subject:   pkix.Name{CommonName: "EchoLog CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().Add(authorityValidity),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, Pair{}, err
	}
	certificate, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, Pair{}, err
	}
	pair, err := encodePair(key, signed)
	return &Authority{certificate: certificate, key: key}, pair, err
}

// Issue makes a key, and a certificate for it that does not outlast the CA's.
func (a *Authority) Issue(subject Subject) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: subject.Name},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().Add(subject.Validity),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		// A server is a client too: of ZooKeeper, or of its peers.
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if template.NotAfter.After(a.certificate.NotAfter) {
		template.NotAfter = a.certificate.NotAfter
	}
	if len(subject.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range subject.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if subject.Role != nil {
		template.URIs = []*url.URL{subject.Role}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return Pair{}, err
	}
	return encodePair(key, signed, a.certificate.Raw)
}

func encodePair(key *ecdsa.PrivateKey, chain ...[]byte) (pair Pair, err error) {
	for _, signed := range chain {
		pair.Cert = append(pair.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})...)
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	pair.Key = slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), pair.Cert)
	return pair, err
}
