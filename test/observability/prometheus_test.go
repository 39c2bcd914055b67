package observability

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const (
	scrapeInterval = 500 * time.Millisecond
	rateInterval   = 6 * scrapeInterval
	patience       = time.Minute
)

// scraper is a Prometheus server.
type scraper struct{ url string }

// startScraper runs the compose cluster's configuration, with this cluster's addresses and shorter intervals.
func startScraper(t *testing.T, cluster *harness.Cluster) scraper {
	t.Helper()
	changes := []string{"_interval: 5s", "_interval: " + scrapeInterval.String()}
	for _, broker := range cluster.Brokers {
		changes = append(changes, fmt.Sprintf("broker-%d:9404", broker.ID()), strconv.Quote(broker.MetricsAddr()))
	}
	dir, address := t.TempDir(), harness.NewAddr(t)
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, []byte(strings.NewReplacer(changes...).Replace(string(readFile(t, prometheusFile)))), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(alertsFile)), readFile(t, alertsFile), 0o600))

	s := scraper{"http://" + address}
	command := []string{"prometheus", "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address}
	server, err := harness.StartProgram(t.Context(), filepath.Join(dir, "log"), command, nil, func(ctx context.Context) error {
		_, err := harness.Get(ctx, s.url+"/-/ready")
		return err
	})
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	return s
}

type series struct {
	Metric map[string]string
	Values [][2]json.RawMessage
}

// numbers leaves out NaN, which Grafana does not draw.
func (s series) numbers(t *testing.T) (numbers []float64) {
	t.Helper()
	for _, point := range s.Values {
		number, err := strconv.ParseFloat(strings.Trim(string(point[1]), `"`), 64)
		require.NoError(t, err)
		if !math.IsNaN(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// query evaluates an expression at every scrapeInterval from start to end.
func (s scraper) query(t *testing.T, expression string, start, end time.Time) []series {
	t.Helper()
	body, err := harness.Get(t.Context(), s.url+"/api/v1/query_range?"+url.Values{
		"query": {expression}, "step": {scrapeInterval.String()},
		"start": {start.Format(time.RFC3339Nano)}, "end": {end.Format(time.RFC3339Nano)},
	}.Encode())
	require.NoError(t, err)
	var reply struct{ Data struct{ Result []series } }
	require.NoError(t, json.Unmarshal([]byte(body), &reply))
	return reply.Data.Result
}

// await waits until an expression gives a result.
func (s scraper) await(t *testing.T, expression string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for now := time.Now(); len(s.query(t, expression, now, now)) == 0; now = time.Now() {
		require.True(t, now.Before(deadline), "Prometheus never saw %s", expression)
		time.Sleep(scrapeInterval / 2)
	}
}
