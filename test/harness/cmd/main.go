// Command local-cluster runs ZooKeeper and three brokers as local processes, on the
// ports of the compose cluster, until it is interrupted. It is behind make cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/echolog/echolog/test/harness"
)

const stopTimeout = time.Minute

func main() {
	dir := flag.String("dir", "", "keep data and logs in this `directory` (default: a temporary one, removed at the end)")
	flag.Parse()
	if err := run(*dir); err != nil {
		fmt.Fprintln(os.Stderr, "local-cluster:", err)
		os.Exit(1)
	}
}

func run(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	cluster, err := harness.StartCluster(ctx, harness.ClusterOptions{
		Dir:          dir,
		Ports:        []int{19092, 29092, 39092},
		MetricsPorts: []int{19404, 29404, 39404},
	})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w: stop the other local cluster, or the compose cluster", err)
	} else if err != nil {
		return err
	}
	fmt.Printf("ZooKeeper  %s  pid %d\n", cluster.ZooKeeper.Addr(), cluster.ZooKeeper.PID())
	for _, b := range cluster.Brokers {
		fmt.Printf("broker %d   %s  pid %d  metrics %s  log %s\n", b.ID(), b.Addr(), b.PID(), b.MetricsAddr(), b.LogPath())
	}
	fmt.Printf("\nexport ECHOLOG_BROKERS=%s\n\nCtrl-C stops the cluster.\n", cluster.BrokerList())

	<-ctx.Done()
	fmt.Println("Stopping.")
	stopCtx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return errors.Join(cluster.StopBrokers(stopCtx), cluster.Close())
}
