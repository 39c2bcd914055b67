package certs

import (
	"crypto/x509"
	"net"
	"net/url"
	"strconv"
)

// A role is a URI among a certificate's alternative names, such as echolog://broker/2.
const roleScheme = "echolog"

// BrokerRole binds a certificate to one broker id.
func BrokerRole(id int32) *url.URL {
	return &url.URL{Scheme: roleScheme, Host: "broker", Path: "/" + strconv.Itoa(int(id))}
}

// zooKeeperRole keeps a ZooKeeper that shares a broker's host from passing as that broker.
func zooKeeperRole() *url.URL { return &url.URL{Scheme: roleScheme, Host: "zookeeper"} }

// CheckHost says why a certificate is not valid for the host of a HOST:PORT.
func CheckHost(certificate *x509.Certificate, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	return certificate.VerifyHostname(host)
}

// Roles returns the roles that a certificate states.
func Roles(certificate *x509.Certificate) (roles []string) {
	for _, uri := range certificate.URIs {
		if uri.Scheme == roleScheme {
			roles = append(roles, uri.String())
		}
	}
	return roles
}
