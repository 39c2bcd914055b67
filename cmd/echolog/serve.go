//go:build !windows

package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/echolog/echolog/internal/cores"
	"github.com/echolog/echolog/server"
)

const checkFlag = "check"

type serveOptions struct {
	server              server.Config
	logLevel, logFormat string
}

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker: on its own, or with --zookeeper as one of a cluster.

Each flag is also a variable (--data-dir is ECHOLOG_DATA_DIR) and a key of the
--config file (data-dir). Flags beat variables, which beat the file.

SIGTERM hands leadership over, answers what is in flight, and exits 0.
A second signal stops the broker at once. SIGHUP reloads the log level from the
--config file and the certificates, and logs which other changes need a restart.`,
		Example: `  echolog serve
  echolog serve --config broker.yaml
  echolog serve --config broker.yaml --check
  echolog serve --zookeeper zk1:2181,zk2:2181/echolog --broker-id 2 \
    --listen 0.0.0.0:9092 --advertise broker2:9092 \
    --peer-listen 0.0.0.0:9093 --peer-advertise broker2:9093`,
		Args: exactArgs(),
	}
	options := addServeFlags(cmd.Flags())
	onlyCheck := cmd.Flags().Bool(checkFlag, false, "check the settings and the files that they name, and exit; the broker may be running")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reloads := newReloader(cmd.Flags())
		if err := completeFlags(cmd.Flags(), os.Getenv); err != nil {
			return usageError{err}
		}
		if err := options.check(); err != nil {
			return usageError{err}
		}
		options.server.Logger = options.logger(cmd.ErrOrStderr(), reloads.level)
		reloads.logger = options.server.Logger.With("broker", options.server.BrokerID)
		warnOfUnknownVariables(reloads.logger, cmd.Flags(), os.Environ())
		if *onlyCheck {
			if err := options.server.Check(); err != nil {
				return usageError{err}
			}
			notef(cmd, "the configuration is valid")
			return nil
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(runtimeMemoryLimit(options.server.MemoryBytes))
		}
		if os.Getenv("GOMAXPROCS") == "" {
			cores.AddSpareProcessors()
		}
		return serve(cmd.Context(), options.server, reloads)
	}
	return cmd
}

func addServeFlags(flags *pflag.FlagSet) *serveOptions {
	o := &serveOptions{
		server: server.Config{
			BrokerID: 1, SessionTimeout: 6 * time.Second, ReplicaLag: 10 * time.Second,
			MemoryBytes: 192 << 20, CacheWindowBytes: 2 << 30, ScrubRate: 8 << 20, MoveRate: 32 << 20,
			ConsumerSessionTimeout: 45 * time.Second, ConsumerHeartbeatInterval: 5 * time.Second,
			MaxTransactionTimeout: 15 * time.Minute,
		},
		logLevel: "info", logFormat: "text",
	}
	c := &o.server
	flags.SortFlags = false
	flags.String(configFlag, "", "YAML `FILE` whose keys are named as these flags")
	flags.StringVar(&c.DataDir, "data-dir", "./data", "`DIR` that holds the logs")
	flags.StringSliceVar(&c.Listen, "listen", []string{defaultBrokerAddress}, "`[tls://]HOST:PORT` for clients of both protocols; repeat it for another network")
	flags.StringSliceVar(&c.Advertise, "advertise", nil, "`HOST:PORT` that clients are told to dial, one per --listen (default the listen address)")
	flags.StringVar(&c.MetricsListen, "metrics-listen", "127.0.0.1:9404", "`HOST:PORT` of /metrics, /healthz and /readyz; empty for none")
	flags.StringVar(&c.ZooKeeper, zooKeeperFlag, "", "`HOSTS[/PATH]` of the cluster to join (default a single broker)")
	flags.Var(atLeast(1, &c.BrokerID), "broker-id", "this broker's id, unique in its cluster")
	flags.StringVar(&c.Rack, "rack", "", "`NAME` of this broker's rack or zone; replicas are spread over racks, and consumers may read within theirs")
	flags.StringVar(&c.PeerListen, "peer-listen", "127.0.0.1:9093", "`[tls://]HOST:PORT` for replication and controller traffic, in a cluster")
	flags.StringVar(&c.PeerAdvertise, "peer-advertise", "", "`HOST:PORT` that other brokers dial (default the peer-listen address)")
	addServeTLSFlags(flags, c)
	flags.Var(durationFlag{&c.SessionTimeout}, "session-timeout", "ZooKeeper session")
	flags.Var(durationFlag{&c.ReplicaLag}, "replica-lag", "how long a live follower may trail before it leaves the ISR, and a call to the disk may take before it counts as hung")
	flags.Var(sizeFlag{&c.MemoryBytes}, "memory", "budget for requests, replies and caches")
	flags.Var(optionalSizeFlag{&c.CacheWindowBytes, "give a size, such as 2GiB, or 0 to leave the page cache to the kernel"},
		"cache-window", "how much of its latest writes and disk reads a fast broker leaves in the page cache, besides what consumers have yet to read; 0 leaves all")
	flags.Var(atLeast(0, &c.MaxConnections), "max-connections", "most client connections; 0 takes it from the limit on open files")
	flags.Var(optionalSizeFlag{&c.ScrubRate, "give bytes per second, such as 8MiB, or 0 for none"},
		"scrub-rate", "bytes per second that are read in the background to find damage; 0 turns that off")
	flags.Var(optionalSizeFlag{&c.MoveRate, "give bytes per second, such as 32MiB, or 0 for no limit"},
		"move-rate", "bytes per second that a broker sends or receives for moves that name no rate; 0 is no limit")
	flags.Var(durationFlag{&c.MaxTransactionTimeout}, "max-transaction-timeout", "the longest timeout that a producer may give its transactions")
	flags.Var(retentionFlag{&c.OffsetsRetention}, "offsets-retention",
		"how long committed offsets are kept once their group has stopped using them, or unlimited (default 7d, but unlimited in a cluster that is rebuilt or from the first release)")
	flags.Var(durationFlag{&c.ConsumerSessionTimeout}, "consumer-session-timeout", "how long a silent member of Kafka's consumer group protocol keeps its partitions")
	flags.Var(durationFlag{&c.ConsumerHeartbeatInterval}, "consumer-heartbeat-interval", "how often such a member is told to send a heartbeat")
	addLoginFlags(flags, c)
	flags.BoolVar(&c.AutoCreateTopics, "auto-create-topics", false, "let Kafka clients create a topic by using it")
	flags.Var(atLeast(1, &c.DefaultPartitions), "default-partitions", "partitions of a new topic that asks for no count (default 1)")
	flags.Var(atLeast(1, &c.DefaultReplicas), "default-replicas", "replicas of a new topic that asks for no count (default 3, and 1 on a single broker)")
	flags.Var(settingsFlag{&c.TopicDefaults}, topicDefaultsFlag, "settings of a new topic that gives no others, such as retention-time=30d")
	flags.BoolVar(&c.Pprof, "pprof", false, "serve /debug/pprof on the metrics address")
	flags.BoolVar(&c.RebuildMetadata, "rebuild-metadata", false, "rebuild a lost ZooKeeper's topics from this broker's disk")
	flags.BoolVar(&c.FoundCluster, "found-cluster", false, "make a single broker's data directory the first broker of a new cluster in --zookeeper")
	flags.Var(oneOf(&o.logLevel, "debug", "info", "warn", "error"), logLevelFlag, "least level that is logged")
	flags.Var(oneOf(&o.logFormat, "text", "json"), "log-format", "form of the log on stderr")
	return o
}

// check refuses the values that server.Config would silently take for its defaults.
func (o *serveOptions) check() error {
	switch {
	case o.server.DataDir == "":
		return errors.New("data-dir is empty; name a directory")
	case len(o.server.Listen) == 0:
		return errors.New("listen is empty; give HOST:PORT")
	case o.server.SessionTimeout == 0:
		return errors.New("session-timeout must be above 0")
	case o.server.ReplicaLag == 0:
		return errors.New("replica-lag must be above 0")
	case o.server.MaxTransactionTimeout == 0:
		return errors.New("max-transaction-timeout must be above 0")
	case o.server.ConsumerSessionTimeout == 0 || o.server.ConsumerHeartbeatInterval == 0:
		return errors.New("consumer-session-timeout and consumer-heartbeat-interval must be above 0")
	}
	return nil
}

func (o *serveOptions) logger(out io.Writer, level *slog.LevelVar) *slog.Logger {
	level.Set(parseLogLevel(o.logLevel))
	options := &slog.HandlerOptions{Level: level}
	if o.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
