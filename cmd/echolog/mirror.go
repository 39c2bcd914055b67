package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/mirror"
)

const (
	defaultMirrorMemory = 32 << 20
	mirrorGCPercent     = 400
)

// mirrorFlags are those that need a second step to become a mirror.Config.
type mirrorFlags struct {
	from                     *connection
	topics, excluded, groups []string
	noGroups                 bool
	set                      pairsFlag
	metricsListen            string
}

func newMirrorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror --from HOST:PORT,...",
		Short: "Copy topics and groups from Apache Kafka or another EchoLog, with their offsets",
		Long: `Copy topics from --from, which is Apache Kafka or EchoLog, into --brokers. Records keep their
offsets and timestamps, topics their settings, and groups their committed offsets.

Without --follow it exits once it has reached the ends that it saw at its start.
It can be stopped or killed at any time, and goes on where it was.

A PATTERN is a name, a glob such as 'orders-*', or a regular expression such as 'orders-(eu|us)'.`,
		Example: `  echolog mirror --from kafka:9092 --follow
  echolog mirror --from kafka:9093 --from-tls --from-user mirror --topic 'orders-*'
  echolog mirror status
  echolog mirror wait billing`,
		Args: exactArgs(),
	}
	conn := addConnectionFlags(cmd)
	given, config := mirrorFlags{from: addPrefixedConnectionFlags(cmd, "from")}, mirror.Config{MemoryBytes: defaultMirrorMemory}
	flags, output := cmd.Flags(), addJSONFlag(cmd)
	flags.StringArrayVar(&given.topics, "topic", nil, "copy the topics that match `PATTERN`; may be repeated (default all)")
	flags.StringArrayVar(&given.excluded, "exclude", nil, "leave out the topics that match `PATTERN`; may be repeated")
	flags.StringArrayVar(&given.groups, "group", nil, "copy the offsets of the groups that match `PATTERN`; may be repeated (default all)")
	flags.BoolVar(&given.noGroups, "no-groups", false, "copy no group's offsets")
	flags.BoolVarP(&config.Follow, "follow", "f", false, "go on copying, new topics and partitions too")
	flags.Var(atLeast(1, &config.Replicas), "replicas", "copies of each partition of a new topic (default that of the target)")
	flags.Var(&given.set, "set", "a setting in place of the source's; may be repeated")
	flags.BoolVar(&config.KeepRemoved, "keep-removed", false, "do not trim what the source trims or lets expire, as for a backup")
	flags.Var(sizeFlag{bytes: &config.MemoryBytes}, "memory", "most bytes of batches that wait for the target")
	flags.StringVar(&given.metricsListen, "metrics-listen", "", "serve /metrics at `HOST:PORT`")
	cmd.MarkFlagsMutuallyExclusive("group", "no-groups")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return given.fill(cmd, &config) }
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		config.Timeout = conn.timeout
		return runMirror(cmd, brokers, config, given.metricsListen, output)
	})
	cmd.AddCommand(newMirrorStatusCommand(conn), newMirrorWaitCommand(conn))
	return cmd
}

func (f *mirrorFlags) fill(cmd *cobra.Command, config *mirror.Config) (err error) {
	source, err := f.from.settings()
	if err != nil {
		return err
	}
	if source.Brokers == "" {
		return errors.New("--from is missing; give the HOST:PORT of a broker of the source")
	}
	if config.Topics, err = mirror.Select(f.topics, f.excluded); err != nil {
		return err
	}
	if !f.noGroups {
		if config.Groups, err = mirror.Select(f.groups, nil); err != nil {
			return err
		}
	}
	if config.Settings, err = settingsOf(f.set); err != nil {
		return err
	}
	if err := mirror.CheckSettings(config.Settings); err != nil {
		return fmt.Errorf("--set: %w", err)
	}
	config.From, err = f.from.config(cmd)
	return err
}

func runMirror(cmd *cobra.Command, brokers *client.Client, config mirror.Config, metricsListen string, output *listing) error {
	progress := &mirrorProgress{cmd: cmd, onTerminal: isTerminal(os.Stderr)}
	config.Note = progress.note
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(runtimeMemoryLimit(2 * config.MemoryBytes)) // A reply from each source broker comes on top.
		// Each reply is new memory. A small heap would be given back to the kernel and faulted in again.
		debug.SetGCPercent(mirrorGCPercent)
	}
	began := time.Now()
	m, err := mirror.New(cmd.Context(), brokers, config)
	if err != nil {
		return err
	}
	defer m.Close()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	var helpers sync.WaitGroup
	if metricsListen != "" {
		listener, err := net.Listen("tcp", metricsListen)
		if err != nil {
			return fmt.Errorf("%w; choose another --metrics-listen address", err)
		}
		helpers.Go(func() { serveMirrorMetrics(ctx, listener, m) })
	}
	helpers.Go(func() { progress.show(ctx, m) })
	err = m.Run(ctx)
	stop()
	helpers.Wait()

	report, seconds := m.Report(), time.Since(began).Seconds()
	progress.note(fmt.Sprintf("copied %s (%.1f MB) in %.2f s", formatCount(report.Records, "record"), float64(report.Bytes)/1e6, seconds))
	return errors.Join(err, output.print(cmd, mirrorView(report)))
}

func serveMirrorMetrics(ctx context.Context, listener net.Listener, m *mirror.Mirror) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(listener) // It returns when it is closed.
}

// mirrorProgress keeps the lag on a terminal's last line. Elsewhere it writes a line now and then.
type mirrorProgress struct {
	cmd        *cobra.Command
	onTerminal bool
	mu         sync.Mutex
}

func (p *mirrorProgress) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onTerminal {
		fmt.Fprint(p.cmd.ErrOrStderr(), eraseLine)
	}
	notef(p.cmd, "%s", line)
}

func (p *mirrorProgress) show(ctx context.Context, m *mirror.Mirror) {
	const loggedInterval = 5 * time.Second
	interval := loggedInterval
	if p.onTerminal {
		interval = progressInterval
	}
	var last client.Mirror
	for shown := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		report := m.Report()
		line := fmt.Sprintf("lag %d in %s; copied %s, %.1f MB/s", mirrorView(report).lag(), formatCount(len(report.Topics), "topic"),
			formatCount(report.Records, "record"), float64(report.Bytes-last.Bytes)/1e6/interval.Seconds())
		if p.onTerminal {
			p.mu.Lock()
			fmt.Fprint(p.cmd.ErrOrStderr(), eraseLine, line)
			p.mu.Unlock()
		} else if line != shown {
			p.note(line)
		}
		last, shown = report, line
	}
}
