package server_test

import (
	"archive/zip"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
)

// retentionSeconds starts a broker, reads from its metrics how long it keeps offsets, and stops it.
func retentionSeconds(t *testing.T, config server.Config) string {
	t.Helper()
	config.MetricsListen = "127.0.0.1:0"
	s := start(t, config)
	response, err := http.Get("http://" + s.MetricsAddr() + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, s.Stop(context.Background()))
	return string(regexp.MustCompile(`\necholog_group_offsets_retention_seconds (\S+)`).FindSubmatch(page)[1])
}

func rebuilt(t *testing.T, config server.Config) server.Config {
	require.NoError(t, os.Remove(filepath.Join(config.DataDir, "metadata.db")))
	config.RebuildMetadata = true
	return config
}

func TestOffsetsExpireInANewClusterUnlessTheOperatorObjects(t *testing.T) {
	config := configFor(t)
	require.Equal(t, "604800", retentionSeconds(t, config))
	require.Equal(t, "604800", retentionSeconds(t, config), "after a restart")
	config.OffsetsRetention = -1
	require.Equal(t, "0", retentionSeconds(t, config))
}

func TestOffsetsOfTheFirstReleaseNeverStartToExpireByThemselves(t *testing.T) {
	archive, err := zip.OpenReader("testdata/version1-data.zip")
	require.NoError(t, err)
	defer archive.Close()
	config := configFor(t)
	require.NoError(t, os.CopyFS(config.DataDir, archive))
	require.Equal(t, "0", retentionSeconds(t, config))

	withClient(t, config, func(c *client.Client) {
		_, _, err := c.Upgrade(t.Context(), false)
		require.NoError(t, err)
	})
	require.Equal(t, "0", retentionSeconds(t, config), "at the highest level")
	require.Equal(t, "0", retentionSeconds(t, rebuilt(t, config)), "after a rebuild")
	config.OffsetsRetention = time.Minute
	require.Equal(t, "60", retentionSeconds(t, config))
}
