package system

import (
	"context"
	"os"
	"path/filepath"

	"github.com/echolog/echolog/test/harness"
)

// BeforeSecurity is the last commit without TLS, authentication, access control and quotas.
const BeforeSecurity = "5f6b2d10adac3204dd946348cf20f901d11e3653"

// EchoLogPaired is a broker, and beside it one of BeforeSecurity as its Baseline. They
// are on tmpfs, where no wait for a disk hides the processor's time.
var EchoLogPaired = System{Name: "echolog-paired", Durability: "in memory", InMemory: true, Replicas: 1, start: startPair, driver: native{}}

func startPair(ctx context.Context, server *Server, options Options) error {
	// A quick run spares the build, and pairs this checkout with itself.
	var former harness.Release
	if !options.Quick {
		var err error
		if former, err = harness.BuildRelease(BeforeSecurity); err != nil {
			return err
		}
	}
	server.Baseline = &Server{System: server.System, Dir: filepath.Join(server.Dir, "baseline")}
	server.OnClose(server.Baseline.Close)
	if err := os.Mkdir(server.Baseline.Dir, 0o700); err != nil {
		return err
	}
	if err := server.Baseline.startBrokerWith(ctx, harness.BrokerOptions{Flags: brokerFlags, Binary: former.Binary}); err != nil {
		return err
	}
	return startBroker(ctx, server, options)
}
