package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/internal/sasl"
	"github.com/echolog/echolog/server/login"
)

const (
	defaultLobbyCapacity = 1024
	seedRetryPause       = time.Second

	// These stand beside the SASL mechanisms in the metrics.
	byCertificate = "certificate"
	byNothing     = "anonymous"
	byUnknown     = "unknown"
)

// LoginConfig says who can log in, besides the stored users.
type LoginConfig struct {
	// Admin has the credentials of admin's first password, or is nil. They count until others are stored.
	Admin []codec.Credential
	// ResetAdmin has them replace those that are stored.
	ResetAdmin bool
	// Issuer is nil if no token is trusted.
	Issuer *login.Issuer
	// LobbyCapacity bounds the connections that have yet to log in.
	LobbyCapacity int
}

// Ending is why the broker closed a connection that had done nothing wrong in a request.
type Ending int

// EndedLate and EndedCrowded are for a connection that had yet to log in.
const (
	EndedLate Ending = iota
	EndedCrowded
	EndedExpired
	EndedDeleted
	Endings
)

func (e Ending) String() string {
	return [...]string{"login_timeout", "crowded_out", "expired", "user_deleted"}[e]
}

// logins is what the core keeps of all sessions' logins.
type logins struct {
	verifier *login.Verifier
	lobby    lobby
	// resetting is set until LoginConfig.Admin has replaced what is stored.
	resetting atomic.Bool
	// counts is never changed, and so needs no lock.
	counts map[string]*loginCounts
	ended  [Endings]atomic.Int64

	mutex sync.Mutex
	// members are the sessions of users who may be deleted.
	members map[*Session]login.Identity
}

type loginCounts struct{ succeeded, renewed, failed, sessions atomic.Int64 }

func (c *Core) initLogins() {
	l, config := &c.logins, c.config.Login
	l.resetting.Store(config.ResetAdmin)
	l.verifier = login.NewVerifier(login.Config{
		Policy: func() *policy.Policy { return c.config.Broker.View().Policy }, Issuer: config.Issuer,
		Admin: func() []codec.Credential {
			// A policy that is being rebuilt may yet show that the first password was replaced.
			current := c.config.Broker.View().Policy
			if stored := current.AdminCredentials(); (stored != nil || !current.Settled()) && !l.resetting.Load() {
				return stored
			}
			return config.Admin
		},
	})
	l.lobby = lobby{
		capacity: cmp.Or(config.LobbyCapacity, defaultLobbyCapacity), suspects: &l.verifier.Suspects, places: map[Conn]*place{},
		ended: func(why Ending) { l.ended[why].Add(1) },
	}
	l.members, l.counts = map[*Session]login.Identity{}, map[string]*loginCounts{}
	for _, mechanism := range []string{sasl.SCRAMSHA256, sasl.SCRAMSHA512, sasl.Plain, sasl.OAuthBearer, byCertificate, byNothing, byUnknown} {
		l.counts[mechanism] = new(loginCounts)
	}
}

// KeepLogins ends the connections of deleted users, stores admin's first password and follows the issuer's keys, until ctx ends.
func (c *Core) KeepLogins(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if c.config.Login.Admin != nil {
		tasks.Go(func() { c.storeAdmin(ctx) })
	}
	if issuer := c.config.Login.Issuer; issuer != nil {
		tasks.Go(func() { issuer.Run(ctx) })
	}
	for seen := (*policy.Policy)(nil); ; {
		current, replaced := c.Policy()
		if current != seen {
			seen = current
			c.logins.mutex.Lock()
			members := maps.Clone(c.logins.members)
			c.logins.mutex.Unlock()
			for s, identity := range members {
				if s.isDeleted(identity) {
					s.end(EndedDeleted)
				}
			}
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return
		}
	}
}

// isDeleted also finds a user who was deleted and created again between two looks.
func (s *Session) isDeleted(identity login.Identity) bool {
	current := s.Policy()
	user, _ := current.User(identity.User)
	return identity.Created != 0 && current.Settled() && user.Created != identity.Created
}

// storeAdmin waits for as long as that cannot be done: below level 2, without ZooKeeper, or during a rebuild.
func (c *Core) storeAdmin(ctx context.Context) {
	b, reset := c.config.Broker, c.config.Login.ResetAdmin
	change, store := codec.UserChange{Name: codec.AdminUser, Set: c.config.Login.Admin, MustBeNew: true}, b.SeedPolicy
	if reset {
		change.MustBeNew, store = false, b.ChangePolicy
	}
	for {
		if _, stored := b.View().Policy.User(codec.AdminUser); stored && !reset {
			return
		}
		if b.View().FeatureLevel >= feature.Level2 {
			if _, err := store(ctx, codec.PolicyChange{Users: []codec.UserChange{change}, AllOrNone: true}); err == nil {
				c.logins.resetting.Store(false)
				c.config.Logger.Info("audit: set password", "audit", AuditPolicy.String(), "user", codec.AdminUser, "from", "admin-password-file", "outcome", "done")
				return
			}
		}
		select {
		case <-time.After(seedRetryPause):
		case <-ctx.Done():
			return
		}
	}
}

// LoginStats is a snapshot of the gauges and counters of logins.
type LoginStats struct {
	Mechanisms []MechanismStats
	// Waiting counts the connections that have yet to log in.
	Waiting        int64
	Ended          [Endings]int64
	IssuerFailures int64
}

// MechanismStats counts logins, and the connections that are open under one.
type MechanismStats struct {
	Name                                 string
	Succeeded, Renewed, Failed, Sessions int64
}

// LoginStats may be called from any goroutine.
func (c *Core) LoginStats() LoginStats {
	l := &c.logins
	stats := LoginStats{Waiting: l.lobby.size()}
	for _, name := range slices.Sorted(maps.Keys(l.counts)) {
		counts := l.counts[name]
		stats.Mechanisms = append(stats.Mechanisms, MechanismStats{name, counts.succeeded.Load(), counts.renewed.Load(), counts.failed.Load(), counts.sessions.Load()})
	}
	for why := range Endings {
		stats.Ended[why] = l.ended[why].Load()
	}
	if issuer := c.config.Login.Issuer; issuer != nil {
		stats.IssuerFailures = issuer.Failures()
	}
	return stats
}
