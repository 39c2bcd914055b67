//go:build long

package jvm

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKafkaConfigsSetsAQuotaThatTheJavaProducerObeys(t *testing.T) {
	c := startCluster(t)
	const entity = " --entity-type clients --entity-name slow"
	c.tool(topicsTool, "--create --topic orders --partitions 1")
	c.tool(configsTool, "--alter --add-config producer_byte_rate=200000"+entity)
	require.Equal(t, []string{"Quota configs for client-id 'slow' are producer_byte_rate=200000.0"}, c.tool(configsTool, "--describe"+entity))

	metrics := strings.Join(c.tool(producerPerfTestTool,
		"--topic orders --num-records 1000 --record-size 1000 --throughput -1 --print-metrics --command-property client.id=slow"), "\n")
	throttle := regexp.MustCompile(`produce-throttle-time-max:\S+ : ([0-9.]+)`).FindStringSubmatch(metrics)
	require.NotNil(t, throttle, metrics)
	millis, err := strconv.ParseFloat(throttle[1], 64)
	require.NoError(t, err)
	require.Positive(t, millis)
	require.Equal(t, []string{"orders:0:1000"}, c.tool(getOffsetsTool, "--topic orders"))

	c.tool(configsTool, "--alter --delete-config producer_byte_rate"+entity)
	require.Empty(t, c.tool(configsTool, "--describe"+entity))
}
