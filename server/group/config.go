package group

import (
	"cmp"
	"log/slog"
	"time"
)

// The defaults are Kafka's.
const (
	DefaultSessionTimeout    = 45 * time.Second
	DefaultHeartbeatInterval = 5 * time.Second
	defaultOffsetsRetention  = 7 * 24 * time.Hour
)

// Config describes a Coordinator. The zero value of a time is its default.
type Config struct {
	// SessionTimeout and HeartbeatInterval are for members of the consumer protocol.
	SessionTimeout, HeartbeatInterval time.Duration
	// OffsetsRetention is how long unused offsets are kept, which is for ever if it is
	// below 0. The default depends on the cluster; see Coordinator.OffsetsRetention.
	OffsetsRetention time.Duration
	Logger           *slog.Logger
	// Events takes the lines that come once for each group. The default is Logger.
	Events *slog.Logger
}

func (c Config) withDefaults() Config {
	c.SessionTimeout = cmp.Or(c.SessionTimeout, DefaultSessionTimeout)
	c.HeartbeatInterval = cmp.Or(c.HeartbeatInterval, DefaultHeartbeatInterval)
	c.Events = cmp.Or(c.Events, c.Logger)
	return c
}
