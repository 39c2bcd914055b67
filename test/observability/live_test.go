package observability

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const (
	partitions      = 3
	rounds          = 20
	recordsPerRound = 5000
	recordsSent     = rounds * recordsPerRound
	recordsBefore   = partitions * recordsPerRound
	recordsRead     = recordsSent / 2
)

var (
	roundOfRecords = strings.Repeat(strings.Repeat("x", 100)+"\n", recordsPerRound)

	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
	metricName  = regexp.MustCompile(`[^:]\b(echolog_\w+)`)
	declaration = regexp.MustCompile(`(?m)^# TYPE (echolog_\w+)`)
)

// interpolate does what Grafana does to a query, with the topic selector set to topics.
func interpolate(expression, topics string) string {
	return strings.NewReplacer("$__rate_interval", rateInterval.String(), "$topic", topics).Replace(expression)
}

// applyLoad writes at a steady pace, has a group read half of it, and makes one mistake per round.
func applyLoad(t *testing.T, run func(stdin, command string) int) {
	t.Helper()
	pace := time.NewTicker(scrapeInterval / 2)
	defer pace.Stop()
	for round := range rounds {
		require.Zero(t, run(roundOfRecords, fmt.Sprintf("produce orders --partition %d", round%partitions)))
		require.Equal(t, 1, run("", "topic create orders"))
		<-pace.C
	}
	require.Zero(t, run("", fmt.Sprintf("consume orders --group billing --from start --count %d", recordsRead)))
}

func TestPrometheusWatchesAClusterUnderLoad(t *testing.T) {
	board, panels := loadDashboard(t)
	// A second listener gives the rules about certificates their metrics.
	dir := t.TempDir()
	_, err := harness.Run(t.Context(), "", "certs", dir, "--host", "127.0.0.1")
	require.NoError(t, err)
	cluster := harness.NewCluster(t, harness.ClusterOptions{Flags: []string{
		"--listen", "tls://127.0.0.1:0", "--tls-cert", dir + "/broker.pem", "--tls-key", dir + "/broker-key.pem",
	}})
	prometheus := startScraper(t, cluster)
	run := func(stdin, command string) (exitCode int) {
		result, err := harness.Run(t.Context(), stdin, append(strings.Fields(command), "--brokers", cluster.BrokerList())...)
		require.NoError(t, err)
		return result.ExitCode
	}
	awaitWritten := func(records int) {
		prometheus.await(t, fmt.Sprintf(`sum(echolog_records_in_total{topic="orders"} offset %v) == %d`, rateInterval, records))
	}
	require.Zero(t, run("", fmt.Sprintf("topic create orders --partitions %d", partitions)))
	require.Zero(t, run("", "group reset billing --topic orders --to start"))
	// Prometheus underrates a counter that rises from zero, and needs an idle window on each side of the load.
	for partition := range partitions {
		require.Zero(t, run(roundOfRecords, fmt.Sprintf("produce orders --partition %d", partition)))
	}
	awaitWritten(recordsBefore)
	start := time.Now()
	applyLoad(t, run)
	awaitWritten(recordsBefore + recordsSent)
	prometheus.await(t, fmt.Sprintf(`sum(group_topic_partition:echolog_consumer_lag_offsets:max{group="billing"}) == %d`, recordsBefore+recordsSent-recordsRead))
	end := time.Now()

	t.Run("every panel has data", func(t *testing.T) {
		for _, topics := range []string{*board.Templating.List[0].AllValue, "orders"} {
			for _, panel := range panels {
				for _, query := range queriesOf(t, panel) {
					points := 0
					for _, line := range prometheus.query(t, interpolate(query.Expr, topics), start, end) {
						points += len(line.numbers(t))
						for _, label := range legendLabel.FindAllStringSubmatch(*query.LegendFormat, -1) {
							assert.Contains(t, line.Metric, label[1], "legend of %s", *panel.Title)
						}
					}
					assert.Positive(t, points, "%s: %s", *panel.Title, query.Expr)
				}
			}
		}
	})

	t.Run("the area under the first panel is the records sent", func(t *testing.T) {
		lines := prometheus.query(t, interpolate(queriesOf(t, panels[0])[0].Expr, "orders"), start, end)
		require.Len(t, lines, 1)
		var records float64
		for _, perSecond := range lines[0].numbers(t) {
			records += perSecond * scrapeInterval.Seconds()
		}
		t.Logf("%s shows %.0f of %d records", *panels[0].Title, records, recordsSent)
		require.InEpsilon(t, recordsSent, records, 0.05)
	})

	t.Run("the selector offers the topic", func(t *testing.T) {
		parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(*board.Templating.List[0].Query.String)
		require.Len(t, parts, 3)
		values, err := harness.Get(t.Context(), prometheus.url+"/api/v1/label/"+parts[2]+"/values?match[]="+parts[1])
		require.NoError(t, err)
		require.Contains(t, values, `"orders"`)
	})

	t.Run("rules use metrics that exist", func(t *testing.T) {
		for _, r := range loadRules(t) {
			for _, name := range metricName.FindAllStringSubmatch(" "+r.Expr, -1) {
				assert.NotEmpty(t, prometheus.query(t, name[1], start, end), name[1])
			}
		}
	})

	t.Run("metrics are well named and in the manual", func(t *testing.T) {
		manual := string(readFile(t, manualFile))
		for _, broker := range cluster.Brokers {
			text, err := broker.Metrics(t.Context())
			require.NoError(t, err)
			promtool(t, text, "check", "metrics")
			for _, name := range declaration.FindAllStringSubmatch(text, -1) {
				assert.True(t, strings.Contains(manual, "`"+name[1]+"`"), "%s is not in the manual", name[1])
			}
		}
	})

	t.Run("a dead broker raises its alerts", func(t *testing.T) {
		cluster.Broker(3).Kill()
		prometheus.await(t, `ALERTS{alertname="EchoLogBrokerDown"}`)
		prometheus.await(t, `ALERTS{alertname="EchoLogPartitionsUnderReplicated"}`)
		cluster.Broker(2).Kill()
		prometheus.await(t, `ALERTS{alertname=~"EchoLogPartitionsUnderMinISR|EchoLogPartitionsOffline"}`)
	})
}
