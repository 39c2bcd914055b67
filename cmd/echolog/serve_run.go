//go:build !windows

package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/echolog/echolog/server"
)

// serve runs a broker until ctx ends or it fails.
func serve(ctx context.Context, config server.Config, reloads *reloader) error {
	// A SIGHUP that comes during the start waits here, where it would else end the process.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	broker, err := server.Start(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			return nil // A broker that is stopped while it starts has done as it was told.
		}
		return err
	}
	collecting, stopCollecting := context.WithCancel(ctx)
	defer stopCollecting()
	go collectRegularly(collecting)
	tellSystemd(reloads.logger, "READY=1\nSTATUS=serving on "+broker.Addr())

	var failure error
	for failure == nil && ctx.Err() == nil {
		select {
		case <-hangUps:
			reloads.reload(broker)
		case <-ctx.Done():
		case failure = <-broker.Failed():
		}
	}
	tellSystemd(reloads.logger, "STOPPING=1\nSTATUS=handing leadership over")
	// Stop has deadlines of its own.
	return errors.Join(failure, broker.Stop(context.WithoutCancel(ctx)))
}

// tellSystemd speaks the protocol of sd_notify(3), if the broker runs in a unit of Type=notify.
func tellSystemd(logger *slog.Logger, state string) {
	path := os.Getenv("NOTIFY_SOCKET")
	if path == "" {
		return
	}
	socket, err := net.Dial("unixgram", path)
	if err == nil {
		defer socket.Close()
		_, err = socket.Write([]byte(state))
	}
	if err != nil {
		logger.Warn("cannot tell systemd how the broker stands", "error", err)
	}
}
