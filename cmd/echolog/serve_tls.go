//go:build !windows

package main

import (
	"github.com/spf13/pflag"

	"github.com/echolog/echolog/server"
)

func addServeTLSFlags(flags *pflag.FlagSet, c *server.Config) {
	flags.StringVar(&c.TLSCert, "tls-cert", "", "PEM `FILE` with this broker's certificate, for its tls:// addresses; a renewed one is picked up")
	flags.StringVar(&c.TLSKey, "tls-key", "", "PEM `FILE` with its key")
	flags.StringVar(&c.TLSClientCA, "tls-client-ca", "", "PEM `FILE` with the CAs whose certificates identify clients")
	flags.StringVar(&c.TLSPeerCA, "tls-peer-ca", "", "PEM `FILE` with the CAs of the brokers' certificates (default the CA that ends --tls-cert, or else --tls-client-ca)")
	flags.BoolVar(&c.PeerAllowPlain, "peer-allow-plain", false, "also work with brokers that have no TLS, while a running cluster changes over")
	flags.StringVar(&c.ZooKeeperCredentialsFile, "zookeeper-credentials-file", "", "`FILE` with a line USER:PASSWORD, to which the cluster's nodes are then closed")
	flags.BoolVar(&c.ZooKeeperOpenNodes, "zookeeper-open-nodes", false, "leave the nodes open to all in spite of credentials, while a running cluster changes over")
	flags.StringVar(&c.ZooKeeperTLSCA, "zookeeper-tls-ca", "", "PEM `FILE` with the CAs of ZooKeeper's certificates; turns TLS to ZooKeeper on")
	flags.StringVar(&c.ZooKeeperTLSCert, "zookeeper-tls-cert", "", "PEM `FILE` with the certificate that ZooKeeper is shown (default --tls-cert)")
	flags.StringVar(&c.ZooKeeperTLSKey, "zookeeper-tls-key", "", "PEM `FILE` with its key (default --tls-key)")
}
