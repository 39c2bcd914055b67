package server_test

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

// withClient runs a broker for as long as use takes.
func withClient(t *testing.T, config server.Config, use func(*client.Client)) {
	t.Helper()
	s := start(t, config)
	c, err := client.Dial(t.Context(), client.Config{Brokers: []string{s.Addr()}, Timeout: patience})
	require.NoError(t, err)
	use(c)
	c.Close()
	require.NoError(t, s.Stop(context.Background()))
}

func sendOrder(t *testing.T, c *client.Client) (offset int64) {
	producer, err := c.NewProducer(t.Context(), "orders", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	ack, err := producer.SendSyncTo(t.Context(), 0, &client.Record{Value: []byte("order")})
	require.NoError(t, err)
	return ack.Offset
}

// requireRefusal shows that a start fails and changes no file, and returns its error.
func requireRefusal(t *testing.T, config server.Config) error {
	t.Helper()
	files := func() map[string]string {
		found := map[string]string{}
		require.NoError(t, filepath.WalkDir(config.DataDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var data []byte
				data, err = os.ReadFile(path)
				found[path] = string(data)
			}
			return err
		}))
		return found
	}
	before := files()
	_, err := server.Start(t.Context(), config)
	require.Error(t, err)
	require.Equal(t, before, files())
	return err
}

func TestTheWayOutOfADamagedMetadataFileWorks(t *testing.T) {
	original := configFor(t)
	withClient(t, original, func(c *client.Client) {
		_, err := c.CreateTopic(t.Context(), client.TopicSpec{Name: "orders"})
		require.NoError(t, err)
		sendOrder(t, c)
	})
	for name, damage := range map[string]func([]byte) []byte{
		"a name that changed": func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("orders"), []byte("orderr")) },
		"truncated":           func(data []byte) []byte { return data[:3*os.Getpagesize()] },
		"zeroed":              func(data []byte) []byte { clear(data[2*os.Getpagesize():]); return data },
		"empty":               func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := configFor(t)
			require.NoError(t, os.CopyFS(config.DataDir, os.DirFS(original.DataDir)))
			file := filepath.Join(config.DataDir, "metadata.db")
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(file, damage(data), 0o600))

			err = requireRefusal(t, config)
			require.ErrorContains(t, err, file)
			require.ErrorContains(t, err, "--rebuild-metadata")

			require.NoError(t, os.Remove(file))
			config.RebuildMetadata = true
			withClient(t, config, func(c *client.Client) { require.EqualValues(t, 1, sendOrder(t, c)) })
		})
	}
}

func TestNonsenseInAMetadataFileWithNoSealNamesTheFile(t *testing.T) {
	config := configFor(t)
	withClient(t, config, func(*client.Client) {})
	file := filepath.Join(config.DataDir, "metadata.db")
	db, err := bbolt.Open(file, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("nodes-v1")).Put([]byte("/cluster"), []byte("nonsense"))
	}))
	require.NoError(t, db.Close())
	require.Regexp(t, "metadata.db.* is damaged.*--rebuild-metadata", requireRefusal(t, config).Error())
}

func TestAMemberStartedWithoutZooKeeperTouchesNothing(t *testing.T) {
	t.Parallel()
	member, other := configFor(t), configFor(t)
	member.ZooKeeper = harness.NewZooKeeper(t, harness.ZooKeeperOptions{}).Addr()
	other.ZooKeeper, other.BrokerID = member.ZooKeeper, 2
	requireNamesTheFlag := func() {
		t.Helper()
		alone := member
		alone.ZooKeeper = ""
		for _, alone.RebuildMetadata = range []bool{false, true} {
			err := requireRefusal(t, alone)
			require.ErrorContains(t, err, "--zookeeper is missing")
			require.NotContains(t, err.Error(), "--rebuild-metadata")
		}
	}
	withClient(t, member, func(*client.Client) {})
	requireNamesTheFlag()

	start(t, other)
	withClient(t, member, func(c *client.Client) {
		_, err := c.CreateTopic(t.Context(), client.TopicSpec{Name: "orders", Replicas: 2})
		require.NoError(t, err)
		sendOrder(t, c)
	})
	// The first release makes no note of ZooKeeper in the label.
	label := filepath.Join(member.DataDir, "echolog.json")
	noted, err := os.ReadFile(label)
	require.NoError(t, err)
	before, after, found := bytes.Cut(noted, []byte(`,"zookeeper":true`))
	require.True(t, found)
	require.NoError(t, os.WriteFile(label, append(before, after...), 0o600))
	requireNamesTheFlag()
}

func TestASingleBrokerWarnsOfPeerSettings(t *testing.T) {
	for peerListen, warns := range map[string]bool{"": false, "127.0.0.1:19093": true} {
		var log bytes.Buffer
		config := configFor(t)
		config.PeerListen, config.Logger = peerListen, slog.New(slog.NewTextHandler(&log, nil))
		withClient(t, config, func(*client.Client) {})
		require.Equal(t, warns, bytes.Contains(log.Bytes(), []byte("give --zookeeper to join a cluster")))
	}
}
