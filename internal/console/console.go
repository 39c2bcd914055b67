// Package console serves the web page of echolog console. It is a client of the
// cluster like any other, and has only its user's rights. It is not a public API.
package console

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/echolog/echolog/client"
)

//go:embed web
var embedded embed.FS

// Config says what a console shows, and whom it serves.
type Config struct {
	Client *client.Client
	// User and Version are only shown.
	User, Version string
	// ReadOnly refuses every request that would change the cluster.
	ReadOnly bool
	// Hosts are the names by which browsers may reach it, beside localhost and IP addresses.
	Hosts []string
}

// console answers from its feeds, so the brokers' load does not grow with the open pages.
type console struct {
	Config
	cluster        *feed[client.Cluster]
	topics         *feed[*topicSample]
	groups         *feed[*groupSample]
	transactions   *feed[[]transactionRow]
	placement      *feed[client.Placement]
	mirrors        *feed[[]sampledMirror]
	throughput     history[flow]
	lag, mirrorLag history[backlog]
	// requests and streams hold a token for each that is being served.
	requests, streams chan struct{}
}

func newConsole(config Config) *console {
	c := &console{Config: config, requests: make(chan struct{}, maxRequests), streams: make(chan struct{}, maxStreams)}
	c.cluster, c.topics, c.groups = newFeed(c.askCluster), newFeed(c.askTopics), newFeed(c.askGroups)
	c.transactions, c.placement, c.mirrors = newFeed(c.askTransactions), newFeed(c.askPlacement), newFeed(c.askMirrors)
	return c
}

// Serve answers browsers until ctx ends, and then closes listener.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	c := newConsole(config)
	for _, run := range []func(context.Context){c.cluster.run, c.topics.run, c.groups.run, c.transactions.run, c.placement.run, c.mirrors.run} {
		tasks.Go(func() { run(ctx) })
	}
	server := &http.Server{
		Handler: c.guard(c.routes()), BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: limitConnections(),
		ReadTimeout: socketTimeout, WriteTimeout: requestTimeout + socketTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: maxHeaderBytes,
	}
	tasks.Go(func() {
		<-ctx.Done()
		_ = server.Close()
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *console) routes() http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /api/about", answer(c.about))
	api.Handle("GET /api/health", answer(c.showHealth))
	api.Handle("GET /api/throughput", answer(c.plotThroughput))
	api.Handle("GET /api/lag", answer(c.plotLag))
	api.Handle("GET /api/topics", answer(c.listTopics))
	api.Handle("GET /api/topic", answer(c.showTopic))
	api.Handle("GET /api/partitions", answer(c.listPartitions))
	api.Handle("GET /api/groups", answer(c.listGroups))
	api.Handle("GET /api/group", answer(c.showGroup))
	api.Handle("GET /api/members", answer(c.listMembers))
	api.Handle("GET /api/offsets", answer(c.listOffsets))
	api.Handle("GET /api/transactions", answer(c.listTransactions))
	api.Handle("GET /api/moves", answer(c.listMoves))
	api.Handle("GET /api/mirrors", answer(c.listMirrors))
	api.Handle("GET /api/record", c.streaming(answer(c.showRecord)))
	api.Handle("GET /api/download", c.streaming(http.HandlerFunc(c.download)))
	// These two change nothing. They are POSTs since their input can be too long for a URL.
	api.Handle("POST /api/records", c.streaming(http.HandlerFunc(c.streamRecords)))
	api.Handle("POST /api/preview-reset", accept(c.previewReset))

	changes := http.NewServeMux()
	changes.Handle("POST /api/change/create-topic", accept(c.createTopic))
	changes.Handle("POST /api/change/alter-topic", accept(c.alterTopic))
	changes.Handle("POST /api/change/send", accept(c.send))
	changes.Handle("POST /api/change/reset", accept(c.reset))
	api.Handle("/api/change/", c.unlessReadOnly(changes))

	files, _ := fs.Sub(embedded, "web") // The name is valid.
	all := http.NewServeMux()
	all.Handle("/api/", c.fromOwnPage(api))
	all.Handle("/", http.FileServerFS(files))
	return all
}

type about struct {
	User     string `json:"user"`
	Version  string `json:"version"`
	ReadOnly bool   `json:"readOnly"`
}

func (c *console) about(*http.Request) (about, error) {
	return about{c.User, c.Version, c.ReadOnly}, nil
}
