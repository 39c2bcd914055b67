package system

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/test/harness"
)

// EchoLogTLS and KafkaTLS have the same kind of certificate, and both use TLS 1.3 with AES-128-GCM.
var (
	EchoLogTLS = System{Name: "echolog-tls", Durability: EchoLog.Durability, Syncs: true, Replicas: 1, start: startBrokerWithTLS, driver: franz{}}
	KafkaTLS   = System{Name: "kafka-tls", Durability: Kafka.Durability, Peer: true, NeedsWarmup: true, Replicas: 1, start: startKafkaWithTLS, driver: franz{}}
)

// Encrypts reports whether clients reach the server over TLS.
func (s *Server) Encrypts() bool { return s.tls != nil }

// issueCertificate has the server's clients use TLS from now on.
func (s *Server) issueCertificate() (certs.Files, error) {
	dir := filepath.Join(s.Dir, "tls")
	files := certs.In(dir, "broker")
	if _, err := certs.Write(dir, certs.Order{Hosts: []string{"127.0.0.1"}}); err != nil {
		return files, err
	}
	trusted, err := certs.Read(certs.Files{CA: files.CA})
	if err == nil {
		s.tls = trusted.ClientConfig()
	}
	return files, err
}

func startBrokerWithTLS(ctx context.Context, server *Server, _ Options) error {
	files, err := server.issueCertificate()
	if err != nil {
		return err
	}
	addrs, err := server.reserve(1)
	if err != nil {
		return err
	}
	flags := slices.Concat(brokerFlags, []string{"--listen", "tls://" + addrs[0], "--tls-cert", files.Cert, "--tls-key", files.Key})
	err = server.startBrokerWith(ctx, harness.BrokerOptions{Flags: flags})
	server.Addrs = addrs
	return err
}

func startKafkaWithTLS(ctx context.Context, server *Server, options Options) error {
	files, err := server.issueCertificate()
	if err != nil {
		return err
	}
	return server.startKafkaWith(ctx, options, slices.Concat(kafkaProperties, []string{
		// The harness's listener keeps its name.
		"listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:PLAINTEXT", "inter.broker.listener.name=PLAINTEXT",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + files.Key, "ssl.truststore.type=PEM", "ssl.truststore.location=" + files.CA,
		// Java would choose AES-256, which is slower.
		"ssl.cipher.suites=TLS_AES_128_GCM_SHA256",
	}))
}
