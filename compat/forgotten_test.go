package compat

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
)

// displaceProducers has as many new producers write to a topic as a partition remembers.
func (c *cluster) displaceProducers(topic string) (records int) {
	const remembered, senders = 4096, 64
	var all sync.WaitGroup
	for range senders {
		all.Go(func() {
			for range remembered / senders {
				producer, err := c.native.NewProducer(c.ctx, topic, client.ProducerConfig{})
				if assert.NoError(c.t, err) {
					_, err = producer.SendSync(c.ctx, &client.Record{Value: []byte("other")})
					assert.NoError(c.t, err)
					producer.Close()
				}
			}
		})
	}
	all.Wait()
	return remembered
}

func TestIdempotentProducersGoOnOnceTheyAreForgotten(t *testing.T) {
	c := startCluster(t)
	topic := c.createTopic(1, nil)
	var refusals atomic.Int32
	franz := c.franz(kgo.DefaultProduceTopic(topic), kgo.ProducerOnDataLossDetected(func(string, int32) { refusals.Add(1) }))
	kcat := exec.CommandContext(c.ctx, "kcat", "-b", c.BrokerList(), "-P", "-t", topic, "-X", "enable.idempotence=true", "-d", "eos")
	var kcatLog bytes.Buffer
	kcat.Stderr = &kcatLog
	lines, err := kcat.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, kcat.Start())
	// kcat reads its input in blocks, so each line fills some.
	padding := strings.Repeat(" ", 8<<10-len("kcat-0\n"))
	send := func(number string) {
		require.NoError(t, franz.ProduceSync(c.ctx, kgo.StringRecord("franz-"+number)).FirstErr())
		_, err := io.WriteString(lines, "kcat-"+number+padding+"\n")
		require.NoError(t, err)
	}

	send("0")
	c.awaitStored(topic, 2)
	others := c.displaceProducers(topic)
	send("1")
	c.awaitStored(topic, others+4)
	send("2")
	require.NoError(t, lines.Close())
	require.NoError(t, kcat.Wait(), "%s", &kcatLog)
	c.awaitStored(topic, others+6)

	stored := map[string][]string{}
	for _, value := range c.kcat(nil, "-C", "-t", topic, "-e", "-q") {
		sender, number, _ := strings.Cut(value, "-")
		stored[sender] = append(stored[sender], number)
	}
	require.Equal(t, []string{"0", "1", "2"}, stored["franz"])
	require.Equal(t, []string{"0", "1", "2"}, stored["kcat"])
	require.Contains(t, kcatLog.String(), "UNKPID")
	c.until(func() bool { return refusals.Load() > 0 })
}
