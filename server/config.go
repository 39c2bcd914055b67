package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/transaction"
)

const (
	defaultMemoryBytes      = 192 << 20
	minMemoryBytes          = 12 << 20
	defaultScrubRate        = 8 << 20
	defaultMoveRate         = 32 << 20
	defaultCacheWindowBytes = 2 << 30
)

const defaultPeerListen = "127.0.0.1:9093"

// Config describes a broker. The zero value of a field is its default, and the
// zero Config is a single broker on loopback. Port 0 picks a free port.
type Config struct {
	// DataDir is created if missing. The default is "./data".
	DataDir string
	// Listen has the addresses for clients of both protocols, one per network.
	// The default is 127.0.0.1:9092.
	Listen []string
	// Advertise is what clients are told to dial, one per Listen, which is the default.
	Advertise []string
	// MetricsListen serves /metrics, /healthz and /readyz. By default nothing does.
	MetricsListen string

	// TLSCert and TLSKey are PEM files with the broker's certificate and its key. They serve each
	// address in Listen and PeerListen that begins with tls://, and are read again when they change.
	TLSCert, TLSKey string
	// TLSClientCA is a PEM file with the CAs whose certificates identify clients.
	TLSClientCA string
	// TLSPeerCA is a PEM file with the CAs of the brokers' certificates. The default is the CA
	// at the end of TLSCert, or else TLSClientCA.
	TLSPeerCA string
	// PeerAllowPlain lets a tls:// peer port work with brokers that have no TLS yet.
	PeerAllowPlain bool
	// ZooKeeperCredentialsFile has a line USER:PASSWORD. The cluster's nodes are then closed
	// to all others, unless ZooKeeperOpenNodes is set for brokers that have no credentials yet.
	ZooKeeperCredentialsFile string
	ZooKeeperOpenNodes       bool
	// ZooKeeperTLSCA is a PEM file with the CAs of ZooKeeper's certificates, and turns TLS to it on.
	// It is shown ZooKeeperTLSCert, whose default is TLSCert.
	ZooKeeperTLSCA, ZooKeeperTLSCert, ZooKeeperTLSKey string

	// ZooKeeper is HOST:PORT,...[/PATH]. Without it the broker stands alone.
	ZooKeeper string
	// BrokerID is unique in a cluster. The default is 1.
	BrokerID int32
	// Rack names what may fail as one, such as a rack or a zone. Each partition's replicas are spread over racks.
	Rack string
	// PeerListen is for other brokers of a cluster. The default is 127.0.0.1:9093.
	PeerListen string
	// PeerAdvertise is what they are told to dial. The default is PeerListen.
	PeerAdvertise string
	// SessionTimeout is how long a silent broker counts as alive. The default is 6s.
	SessionTimeout time.Duration
	// ReplicaLag is how long a follower may trail and stay in the ISR, and how long
	// a call to the disk may take before it counts as hung. The default is 10s.
	ReplicaLag time.Duration

	// MemoryBytes is the budget for records in memory. The default is 192 MiB.
	MemoryBytes int64
	// CacheWindowBytes is how much of its latest writes and disk reads a fast broker leaves in the page cache,
	// besides what its consumers have yet to read. The default is 2 GiB; below 0 leaves all.
	CacheWindowBytes int64
	// MaxConnections bounds clients. The default is a third of the descriptor
	// limit, which leaves room for the logs' files.
	MaxConnections int
	// ScrubRate is how many bytes per second are read in the background, to find damage
	// in data that nobody reads. The default is 8 MiB; below 0 turns the scrub off.
	ScrubRate int64
	// MoveRate is how many bytes per second a broker sends, or is sent, for moves of replicas
	// that name no rate. The default is 32 MiB; below 0 leaves them unpaced.
	MoveRate int64

	// OffsetsRetention is how long a group's committed offsets are kept once it has stopped using them;
	// below 0 keeps them for ever. The default is 7 days, but for ever in a cluster that the first
	// release created, or whose metadata was rebuilt.
	OffsetsRetention time.Duration
	// ConsumerSessionTimeout is how long a silent member of Kafka's consumer group protocol keeps its
	// partitions, and ConsumerHeartbeatInterval how often it is told to speak. The defaults are 45s and 5s.
	ConsumerSessionTimeout, ConsumerHeartbeatInterval time.Duration
	// MaxTransactionTimeout is the longest that a producer may ask its transactions to last. The default is 15m.
	MaxTransactionTimeout time.Duration

	// DefaultPartitions and DefaultReplicas are for a new topic that asks for no count.
	// The defaults are 1 partition, and 3 replicas in a cluster.
	DefaultPartitions, DefaultReplicas int32
	// TopicDefaults are the settings of a new topic that gives no others, such as "retention-time": "30d".
	TopicDefaults map[string]string
	// RequireAuth serves only clients that log in, and only what the ACLs allow them. Without it they may still log in.
	RequireAuth bool
	// AdminPasswordFile has the first password of the user admin, who may do everything. Once
	// one is stored the file is ignored, unless ResetAdminPassword has it replace that one.
	AdminPasswordFile  string
	ResetAdminPassword bool
	// OIDCIssuer is the URL of an OpenID Connect issuer. Its tokens for OIDCAudience log clients in, as the user
	// in OIDCUserClaim, whose default is "sub". OIDCCAFile has the CAs of its certificate, if not the system's.
	OIDCIssuer, OIDCAudience, OIDCUserClaim, OIDCCAFile string

	// AutoCreateTopics lets Kafka clients create a topic by using it.
	AutoCreateTopics bool
	// Pprof serves /debug/pprof on MetricsListen.
	Pprof bool
	// RebuildMetadata restores a lost ZooKeeper's topics from the data directory.
	RebuildMetadata bool
	// FoundCluster makes a single broker's data directory the first broker of a new cluster
	// in ZooKeeper. It does nothing once that is done.
	FoundCluster bool

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.DataDir = cmp.Or(c.DataDir, "./data")
	c.BrokerID = cmp.Or(c.BrokerID, 1)
	c.PeerListen = cmp.Or(c.PeerListen, defaultPeerListen)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 6*time.Second)
	c.ReplicaLag = cmp.Or(c.ReplicaLag, 10*time.Second)
	c.MemoryBytes = cmp.Or(c.MemoryBytes, defaultMemoryBytes)
	c.CacheWindowBytes = cmp.Or(c.CacheWindowBytes, defaultCacheWindowBytes)
	c.ScrubRate = cmp.Or(c.ScrubRate, defaultScrubRate)
	c.MoveRate = cmp.Or(c.MoveRate, defaultMoveRate)
	c.ConsumerSessionTimeout = cmp.Or(c.ConsumerSessionTimeout, group.DefaultSessionTimeout)
	c.ConsumerHeartbeatInterval = cmp.Or(c.ConsumerHeartbeatInterval, group.DefaultHeartbeatInterval)
	c.MaxTransactionTimeout = cmp.Or(c.MaxTransactionTimeout, transaction.DefaultMaxTimeout)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("broker", c.BrokerID)
	if len(c.Listen) == 0 {
		c.Listen = []string{"127.0.0.1:9092"}
	}
	if c.MaxConnections == 0 {
		var err error
		if c.MaxConnections, err = defaultMaxConnections(); err != nil {
			return c, err
		}
	}
	return c, c.check()
}

func (c Config) check() error {
	if err := naming.CheckRack(c.Rack); err != nil {
		return fmt.Errorf("rack: %w", err)
	}
	switch {
	case c.BrokerID < 0:
		return fmt.Errorf("broker-id is %d; use a number above 0", c.BrokerID)
	case c.SessionTimeout < 0 || c.ReplicaLag < 0:
		return fmt.Errorf("session-timeout is %v and replica-lag is %v; both must be above 0", c.SessionTimeout, c.ReplicaLag)
	case c.ConsumerHeartbeatInterval < time.Millisecond || c.ConsumerHeartbeatInterval >= c.ConsumerSessionTimeout || c.ConsumerHeartbeatInterval > time.Hour:
		return fmt.Errorf("consumer-heartbeat-interval is %v; it must be from 1ms to 1h, and below consumer-session-timeout, which is %v", c.ConsumerHeartbeatInterval, c.ConsumerSessionTimeout)
	case c.MaxTransactionTimeout < time.Millisecond || c.MaxTransactionTimeout.Milliseconds() > math.MaxInt32:
		return fmt.Errorf("max-transaction-timeout is %v; it must be from 1ms to 596h", c.MaxTransactionTimeout)
	case c.MemoryBytes < minMemoryBytes:
		return fmt.Errorf("memory is %d bytes; give at least %dMiB", c.MemoryBytes, minMemoryBytes>>20)
	case c.FoundCluster && c.ZooKeeper == "":
		return errors.New("found-cluster is set and zookeeper is not; say where the new cluster is to keep its metadata")
	case c.MaxConnections < 0:
		return fmt.Errorf("max-connections is %d; use a number above 0", c.MaxConnections)
	case len(c.Advertise) > 0 && len(c.Advertise) != len(c.Listen):
		return fmt.Errorf("there are %d listen and %d advertise addresses; give one advertise for each listen, or none", len(c.Listen), len(c.Advertise))
	}
	if _, err := c.topicDefaults(); err != nil {
		return err
	}
	return c.checkTLS()
}

// joinTimeout allows for a former session, which after a crash may have to expire first.
func (c Config) joinTimeout() time.Duration { return 2*c.SessionTimeout + 15*time.Second }

// inboundBytes is the share of the budget for requests, and brokerMemory has the
// others. The last twelfth is left for checking compressed batches.
func (c Config) inboundBytes() int64 { return c.MemoryBytes / 3 }

// decodedBytes is on top of the budget. It is as large as the share for replies.
func (c Config) decodedBytes() int64 { return c.MemoryBytes / 6 }

func (c Config) brokerMemory() broker.Memory {
	sixth := c.MemoryBytes / 6
	return broker.Memory{TailBytes: sixth, FetchBytes: sixth, ReplicationBytes: sixth, CompactionBytes: sixth / 2}
}

// advertised returns what others are told to dial for a listener. setting names
// the option for an error.
func advertised(setting, given, listen, bound string) (string, error) {
	address := hostPort(cmp.Or(given, listen))
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("%s %q is not HOST:PORT", setting, address)
	}
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		return "", fmt.Errorf("nobody can dial the wildcard address %q; set %s to an address of this machine", address, setting)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%s %q has no port from 0 to 65535", setting, address)
	}
	if port == "0" {
		_, port, _ = net.SplitHostPort(bound)
	}
	return net.JoinHostPort(host, port), nil
}
