package recovery

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// What an operator is told, by cluster status and by the logs.

func (o operator) findings() []client.Finding {
	o.t.Helper()
	var status struct{ Findings []client.Finding }
	// A sick broker makes it exit 1, and one that is starting may not answer.
	if result := o.try("", "cluster status --json"); result.Stdout != "" {
		require.NoError(o.t, json.Unmarshal([]byte(result.Stdout), &status))
	}
	return status.Findings
}

// awaitFinding waits for one of a kind whose problem and remedy, joined by " => ", match pattern.
func (o operator) awaitFinding(kind, pattern string) (found client.Finding) {
	o.t.Helper()
	var latest []client.Finding
	defer func() {
		if o.t.Failed() {
			o.t.Logf("the latest findings: %+v", latest)
		}
	}()
	await(o.t, "cluster status finds "+kind+": "+pattern, func() bool {
		latest = o.findings()
		return slices.ContainsFunc(latest, func(f client.Finding) bool {
			found = f
			return f.Kind == kind && regexp.MustCompile(pattern).MatchString(f.Problem+" => "+f.Remedy)
		})
	})
	return found
}

// awaitAllWell allows for the machine's own disk, which may be almost full.
func (o operator) awaitAllWell() {
	o.t.Helper()
	o.awaitHealthy()
	await(o.t, "cluster status finds nothing wrong", func() bool {
		return !slices.ContainsFunc(o.findings(), func(f client.Finding) bool {
			return f.Severity != "notice" && (f.Kind != "disk-full" || f.Severity == "critical")
		})
	})
}

// awaitLog waits for lines that match the patterns, in their order.
func awaitLog(t *testing.T, broker *harness.Broker, patterns ...string) {
	t.Helper()
	read := 0
	for _, pattern := range patterns {
		await(t, "the log says "+pattern, func() bool {
			at := regexp.MustCompile(pattern).FindStringIndex(broker.Log()[read:])
			if at != nil {
				read += at[1]
			}
			return at != nil
		})
	}
}
