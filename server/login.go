package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/internal/sasl"
	"github.com/echolog/echolog/server/login"
	"github.com/echolog/echolog/server/session"
)

// lobbyBudgetBytes of --memory allow one connection that has yet to log in. Over TLS it holds about a third of that.
const lobbyBudgetBytes = 64 << 10

// loginConfig reads the files that logging in needs.
func (c Config) loginConfig() (config session.LoginConfig, err error) {
	config.ResetAdmin = c.ResetAdminPassword
	config.LobbyCapacity = max(1, min(c.MaxConnections/2, int(c.MemoryBytes/lobbyBudgetBytes)))
	if c.AdminPasswordFile != "" {
		password, err := sasl.ReadSecretFile(c.AdminPasswordFile, sasl.MaxPasswordBytes)
		if err == nil {
			config.Admin, err = sasl.NewCredentials(password)
		}
		if err != nil {
			return config, fmt.Errorf("admin-password-file: %w", err)
		}
	} else if c.ResetAdminPassword {
		return config, errors.New("reset-admin-password needs admin-password-file, with the new password")
	}
	config.Issuer, err = c.issuer()
	return config, err
}

func (c Config) issuer() (*login.Issuer, error) {
	switch {
	case c.OIDCIssuer == "" && c.OIDCAudience == "" && c.OIDCCAFile == "":
		return nil, nil
	case c.OIDCIssuer == "" || c.OIDCAudience == "":
		return nil, errors.New("tokens need both oidc-issuer and oidc-audience; without an audience, a token for any other service would pass")
	}
	trusted, err := certs.Read(certs.Files{CA: c.OIDCCAFile})
	if err != nil {
		return nil, fmt.Errorf("oidc-ca: %w", err)
	}
	issuer, err := login.NewIssuer(login.IssuerConfig{
		URL: c.OIDCIssuer, Audience: c.OIDCAudience, UserClaim: cmp.Or(c.OIDCUserClaim, "sub"), CAs: trusted.CAs, Logger: c.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("oidc-issuer: %w", err)
	}
	return issuer, nil
}

func (s *Server) keepLogins(core *session.Core) {
	ctx, cancel := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	keeper.Go(func() { core.KeepLogins(ctx) })
	s.onStop(func(context.Context) error {
		cancel()
		keeper.Wait()
		return nil
	})
	s.config.warnIfOpen(s.reactor.Addrs(), s.broker.View().Policy.AdminCredentials() != nil)
}

func (c Config) warnIfOpen(listening []string, adminStored bool) {
	if c.RequireAuth {
		if c.AdminPasswordFile == "" && !adminStored {
			c.Logger.Warn("authentication is required and admin has no password, so nobody can create users or ACLs but a client certificate for admin; give --admin-password-file")
		}
		return
	}
	for _, address := range listening {
		if bound, err := netip.ParseAddrPort(address); err == nil && !bound.Addr().IsLoopback() {
			c.Logger.Warn("listening beyond loopback without authentication: anyone who can reach this address can read, write and delete everything; see --require-auth", "listen", address)
		}
	}
}
