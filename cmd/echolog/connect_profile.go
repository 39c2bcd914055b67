package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/echolog/echolog/internal/certs"
)

// tlsScheme before a broker's address turns TLS on, as it does for a listener.
const tlsScheme = "tls://"

// profile says how to reach a cluster. It comes from flags or from a context, and names secrets' files but holds none.
type profile struct {
	Brokers      string `json:"brokers,omitempty" yaml:"brokers,omitempty"`
	TLS          *bool  `json:"tls,omitempty" yaml:"tls,omitempty"`
	CA           string `json:"tls_ca,omitempty" yaml:"tls-ca,omitempty"`
	Cert         string `json:"tls_cert,omitempty" yaml:"tls-cert,omitempty"`
	Key          string `json:"tls_key,omitempty" yaml:"tls-key,omitempty"`
	User         string `json:"user,omitempty" yaml:"user,omitempty"`
	PasswordFile string `json:"password_file,omitempty" yaml:"password-file,omitempty"`
	TokenFile    string `json:"token_file,omitempty" yaml:"token-file,omitempty"`
	Mechanism    string `json:"mechanism,omitempty" yaml:"mechanism,omitempty"`
}

// flagNames is the prefix of a set of connection flags. That of the usual set is empty.
type flagNames string

func (prefix flagNames) flag(name string) string {
	switch {
	case prefix == "":
		return name
	case name == "brokers":
		return string(prefix)
	}
	return string(prefix) + "-" + name
}

func (prefix flagNames) variable(name string) string {
	return "ECHOLOG_" + strings.ToUpper(prefix.flag(name))
}

func (prefix flagNames) getenv(name string) string {
	return strings.TrimSpace(os.Getenv(prefix.variable(name)))
}

func (p *profile) addFlags(flags *pflag.FlagSet, names flagNames) {
	shorthand, fallback := "b", " (default "+defaultBrokerAddress+")"
	if names != "" {
		shorthand, fallback = "", ""
	}
	flags.StringVarP(&p.Brokers, names.flag("brokers"), shorthand, "", "`HOST:PORT,...` of one or more brokers, or $"+names.variable("brokers")+fallback)
	flags.BoolFunc(names.flag("tls"), "use TLS, and trust the system's CAs", func(text string) error {
		if text != "true" && text != "false" {
			return errors.New("give true or false")
		}
		p.TLS = new(text == "true")
		return nil
	})
	flags.StringVar(&p.CA, names.flag("tls-ca"), "", "use TLS, and trust the CAs in `FILE`")
	flags.StringVar(&p.Cert, names.flag("tls-cert"), "", "log in with the client certificate in `FILE`")
	flags.StringVar(&p.Key, names.flag("tls-key"), "", "`FILE` with that certificate's key")
	flags.StringVar(&p.User, names.flag("user"), "", "log in as `NAME`, or $"+names.variable("user"))
	flags.StringVar(&p.PasswordFile, names.flag("password-file"), "", "`FILE` with the user's password, or $"+names.variable("password"))
	flags.StringVar(&p.TokenFile, names.flag("token-file"), "", "log in with the OIDC token in `FILE`, which is read again before it expires")
	flags.Var(mechanismFlag{oneOf(&p.Mechanism, "scram-sha-256", "scram-sha-512", "plain", "oauthbearer")}, names.flag("mechanism"),
		"how to log in: scram-sha-256 (the default with a user), scram-sha-512, plain or oauthbearer")
}

// mechanismFlag keeps its long list of choices out of the first column of the help.
type mechanismFlag struct{ choiceFlag }

func (mechanismFlag) Type() string { return "NAME" }

// over fills what p leaves open from base. One caller never gets the credentials of another.
func (p profile) over(base profile) profile {
	p.Brokers = cmp.Or(p.Brokers, base.Brokers)
	if p.CA == "" && p.Cert == "" {
		p.TLS = cmp.Or(p.TLS, base.TLS)
	}
	p.CA = cmp.Or(p.CA, base.CA)
	otherCaller := p.TokenFile != "" || p.User != "" && p.User != base.User || p.Cert != "" && p.User == ""
	if p.Cert == "" && p.Key == "" {
		p.Cert, p.Key = base.Cert, base.Key
	}
	if !otherCaller {
		p.User, p.TokenFile = base.User, base.TokenFile
		p.PasswordFile, p.Mechanism = cmp.Or(p.PasswordFile, base.PasswordFile), cmp.Or(p.Mechanism, base.Mechanism)
	}
	return p
}

func (p profile) usesTLS() bool {
	if p.TLS != nil {
		return *p.TLS
	}
	return p.CA != "" || p.Cert != "" || p.Key != "" || strings.Contains(p.Brokers, tlsScheme)
}

// tlsConfig returns nil for a connection in plain text.
func (p profile) tlsConfig(names flagNames) (*tls.Config, error) {
	if !p.usesTLS() {
		return nil, nil
	}
	files := certs.Files{Cert: p.Cert, Key: p.Key, CA: p.CA}
	loaded, err := certs.Read(files)
	if err != nil {
		return nil, usageErrorf("--%s, --%s or --%s: %w", names.flag("tls-ca"), names.flag("tls-cert"), names.flag("tls-key"), err)
	}
	config := loaded.ClientConfig()
	if p.Cert != "" {
		// Each connection reads the files, so that a command which runs for long gets a renewed certificate.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			renewed, err := certs.Read(files)
			if err != nil {
				return nil, err
			}
			return renewed.Certificate, nil
		}
	}
	return config, nil
}
