package cluster

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

// The scenarios take turns on one cluster, as they do on containers, so each also
// shows that the one before left it sound. The brokers run under the race detector.
func TestDrillScenarios(t *testing.T) {
	t.Parallel()
	cluster := drill.Local(harness.NewCluster(t, harness.ClusterOptions{Proxied: true, Race: true}))
	for _, scenario := range drill.Scenarios() {
		passed := t.Run(scenario.Name, func(t *testing.T) {
			watched := &cutWatcher{Cluster: cluster}
			require.NoError(t, scenario.Run(t.Context(), watched, t.Output()))
			require.Equal(t, watched.cut, scenario.CutsNetwork, "CI chooses the scenarios for network namespaces by this field")
		})
		if !passed {
			return
		}
	}
}

// cutWatcher notes whether a scenario took a broker's link or address away.
type cutWatcher struct {
	drill.Cluster
	cut bool
}

func (w *cutWatcher) Isolate(ctx context.Context, id int32) error {
	w.cut = true
	return w.Cluster.Isolate(ctx, id)
}

func (w *cutWatcher) Replace(ctx context.Context, id int32) (string, error) {
	w.cut = true
	return w.Cluster.Replace(ctx, id)
}

func TestDrillFailsWhenAReplicaDiffers(t *testing.T) {
	t.Parallel()
	cluster := emptyReplica{drill.Local(harness.NewCluster(t, harness.ClusterOptions{Proxied: true}))}
	var printed strings.Builder
	err := drill.Scenarios()[0].Run(t.Context(), cluster, &printed)
	require.ErrorIs(t, err, check.ErrDiverged)
	require.NotContains(t, printed.String(), "proof complete")
}

// emptyReplica shows none of the partition in the files of broker 3.
type emptyReplica struct{ drill.Cluster }

func (e emptyReplica) CopyData(ctx context.Context, id int32, name, to string) error {
	if id == 3 && strings.HasPrefix(name, "topics") {
		return nil
	}
	return e.Cluster.CopyData(ctx, id, name, to)
}
