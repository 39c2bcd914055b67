//go:build !windows

package main

import (
	"github.com/spf13/pflag"

	"github.com/echolog/echolog/server"
)

func addLoginFlags(flags *pflag.FlagSet, c *server.Config) {
	flags.BoolVar(&c.RequireAuth, "require-auth", false, "serve only clients that log in, and only what the ACLs allow them")
	flags.StringVar(&c.AdminPasswordFile, "admin-password-file", "", "`FILE` with the first password of the user admin, who may do everything")
	flags.BoolVar(&c.ResetAdminPassword, "reset-admin-password", false, "replace admin's stored password with that of --admin-password-file")
	flags.StringVar(&c.OIDCIssuer, "oidc-issuer", "", "`URL` of the OpenID Connect issuer whose tokens log clients in, over TLS")
	flags.StringVar(&c.OIDCAudience, "oidc-audience", "", "`NAME` that a token must have as its audience")
	flags.StringVar(&c.OIDCUserClaim, "oidc-user-claim", "sub", "`CLAIM` of a token that names its user")
	flags.StringVar(&c.OIDCCAFile, "oidc-ca", "", "`FILE` with the CAs of the issuer's certificate (default the system's)")
}
