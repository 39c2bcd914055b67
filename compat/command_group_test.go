package compat

import (
	"bufio"
	"context"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// kcat offers what librdkafka does by default. Each side is first in turn.
func TestConsumeSharesAGroupWithLibrdkafkaAsItComes(t *testing.T) {
	c := startCluster(t)
	g := &mixedGroup{cluster: c, name: c.createTopic(4, nil), assignor: "range,roundrobin", seen: readers{read: make(map[string][]string)}}
	stopCommand := g.startCommand()
	g.expectReaders(1)
	stopKcat := g.startKcat()
	g.expectReaders(2)
	stopCommand()
	g.expectReaders(1)
	stopCommand = g.startCommand()
	g.expectReaders(2)
	stopKcat()
	stopCommand()
}

func (g *mixedGroup) startCommand() (stop func()) {
	command, err := harness.Command(context.WithoutCancel(g.ctx), "consume", g.name, "--group", g.name, "--follow", "--brokers", g.BrokerList())
	require.NoError(g.t, err)
	command.Stderr = g.t.Output()
	stdout, err := command.StdoutPipe()
	require.NoError(g.t, err)
	require.NoError(g.t, command.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			g.seen.note("echolog", lines.Bytes())
		}
	})
	stop = sync.OnceFunc(func() {
		require.NoError(g.t, command.Process.Signal(syscall.SIGTERM))
		reading.Wait()
		require.NoError(g.t, command.Wait())
	})
	g.t.Cleanup(stop)
	return stop
}
