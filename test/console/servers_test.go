package console

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// startCommand runs a command of echolog for the length of a test.
func startCommand(t *testing.T, ready func(context.Context) error, args ...string) *harness.Program {
	binary, err := harness.Binary()
	require.NoError(t, err)
	// The empty directory hides the user's own contexts.
	dir := t.TempDir()
	program, err := harness.StartProgram(t.Context(), filepath.Join(dir, "log"), append([]string{binary}, args...), []string{"XDG_CONFIG_HOME=" + dir}, ready)
	require.NoError(t, err)
	t.Cleanup(func() {
		if program.Kill(); t.Failed() {
			t.Log(program.LogTail())
		}
	})
	return program
}

func startConsole(t *testing.T, brokers string, flags ...string) (url string, program *harness.Program) {
	address := harness.NewAddr(t)
	url = "http://" + address + "/"
	ready := func(ctx context.Context) error {
		_, err := harness.Get(ctx, url)
		return err
	}
	return url, startCommand(t, ready, append([]string{"console", "--brokers", brokers, "--listen", address}, flags...)...)
}

func dial(t *testing.T, brokers ...string) *client.Client {
	c, err := client.Dial(t.Context(), client.Config{Brokers: brokers, ClientID: "shop", Timeout: patience})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func createTopic(t *testing.T, c *client.Client, spec client.TopicSpec) {
	_, err := c.CreateTopic(t.Context(), spec)
	require.NoError(t, err)
	_, err = c.TopicOffsets(t.Context(), spec.Name, client.End())
	require.NoError(t, err)
}

// produce sends each record to its Partition.
func produce(t *testing.T, c *client.Client, topic string, records ...client.Record) {
	producer, err := c.NewProducer(t.Context(), topic, client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	for i := range records {
		require.NoError(t, producer.SendTo(t.Context(), records[i].Partition, &records[i], nil))
	}
	require.NoError(t, producer.Flush(t.Context()))
}

func run(t *testing.T, stdin string, args ...string) {
	result, err := harness.Run(t.Context(), stdin, args...)
	require.NoError(t, err)
	require.Zero(t, result.ExitCode, result.Stderr)
}
