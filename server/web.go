package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"time"
)

// web serves metrics and health, from before the broker has joined until it has left.
type web struct {
	address string
	ready   atomic.Pointer[func() error]
	server  http.Server
	serving sync.WaitGroup
}

func startWeb(config Config, metrics http.Handler) (*web, error) {
	w := new(web)
	w.setReady(func() error { return errors.New("starting") })
	if config.MetricsListen == "" {
		return w, nil
	}
	listener, err := net.Listen("tcp", config.MetricsListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another metrics-listen address", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics)
	routes.HandleFunc("GET /healthz", sayOK)
	routes.HandleFunc("GET /readyz", w.serveReady)
	if config.Pprof {
		routes.HandleFunc("/debug/pprof/", pprof.Index)
		routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
		routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	w.address = listener.Addr().String()
	w.server = http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	w.serving.Go(func() { _ = w.server.Serve(listener) }) // It returns when stop closes it.
	return w, nil
}

func sayOK(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, "ok\n") }

func (w *web) serveReady(reply http.ResponseWriter, request *http.Request) {
	if err := (*w.ready.Load())(); err != nil {
		http.Error(reply, err.Error(), http.StatusServiceUnavailable)
		return
	}
	sayOK(reply, request)
}

func (w *web) setReady(ready func() error) { w.ready.Store(&ready) }

func (w *web) stop(context.Context) error {
	defer w.serving.Wait()
	return w.server.Close()
}
