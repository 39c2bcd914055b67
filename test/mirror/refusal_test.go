package mirror

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func (s *Side) requireRefused(source *Side, topic, cause string) {
	s.t.Helper()
	before := s.Read(topic)
	result := s.Try("mirror --from " + source.Brokers() + " --topic " + topic)
	require.Equal(s.t, 1, result.ExitCode, result.Stderr)
	require.Contains(s.t, result.Stderr, cause)
	require.Equal(s.t, before, s.Read(topic))
}

func TestATargetThatOthersWroteToIsRefused(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	broker, target := startSingle(t)
	for _, topic := range []string{"taken", "emptied", "racing", "prepared"} {
		source.Create(topic, 2, "retention.ms=99999999")
		source.Produce(topic, 0, "a", "b", "c")
	}
	for _, topic := range []string{"taken", "emptied", "prepared"} {
		target.Create(topic, 1)
	}
	target.Produce("taken", 0, "mine")
	target.Produce("emptied", 0, "mine")
	target.Trim("emptied", 0, 1)

	// The other topics are copied all the same.
	require.Equal(t, 1, target.Try("mirror --set retention-time=1h --from "+source.Brokers()).ExitCode)
	require.Equal(t, "3600000", target.Config("prepared", "retention.ms"))
	target.requireCopy(source, "prepared", "racing")
	target.requireRefused(source, "taken", "someone else has written")
	target.requireRefused(source, "emptied", "someone else has written")
	require.Equal(t, "604800000", target.Config("taken", "retention.ms"))

	// This mirror has made all its checks, and both logs are as long as each other.
	mirror := target.Follow(source, "--topic", "racing")
	source.Produce("racing", 0, "d")
	target.AwaitEnds(source, "racing")
	target.Produce("racing", 0, "mine")
	source.Produce("racing", 0, "e")
	require.ErrorContains(t, mirror.Wait(target.ctx), "exit status 1")
	require.Contains(t, mirror.Log(), "someone else has written")
	require.NoError(t, broker.Restart(t.Context()))
	source.Produce("racing", 0, "f")
	target.requireRefused(source, "racing", "someone else has written")
	require.Equal(t, `"mine"`, target.Read("racing")[0].Records[4].Value)
}

func TestAnotherSourceIsRefused(t *testing.T) {
	t.Parallel()
	broker, source := startSingle(t)
	_, second := startSingle(t)
	_, target := startSingle(t)
	for _, side := range []*Side{source, second} {
		side.Create("orders", 1)
		side.Produce("orders", 0, "a")
	}
	require.NoError(t, broker.Terminate(t.Context()))
	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(broker.DataDir())))
	require.NoError(t, broker.Start(t.Context()))
	source.Produce("orders", 0, "b")
	target.copyFrom(source)
	target.requireRefused(second, "orders", "mirrors another source")
	require.Contains(t, target.Try("topic alter orders --set mirror-of=other").Stderr, "cannot mirror other too")

	// The source loses its last record, and then uses that offset again.
	require.NoError(t, broker.Wipe())
	require.NoError(t, os.CopyFS(broker.DataDir(), os.DirFS(backup)))
	require.NoError(t, broker.Start(t.Context()))
	target.requireRefused(source, "orders", "ends at offset 1 on the source and at 2")
	fresh := source.Client()
	source.ProduceWith(fresh, "orders", 0, "other")
	source.ProduceWith(fresh, "orders", 0, "more")
	target.requireRefused(source, "orders", "no longer has what was copied at offset 1")

	target.Run("topic delete orders")
	mirror := target.Follow(source)
	target.AwaitEnds(source, "orders")
	source.Run("topic delete orders")
	source.Create("orders", 1)
	source.ProduceWith(source.Client(), "orders", 0, "1", "2", "3", "4")
	require.ErrorContains(t, mirror.Wait(target.ctx), "exit status 1")
	require.Contains(t, mirror.Log(), "deleted and created again")
	target.requireRefused(source, "orders", "deleted and created again")
	require.Len(t, target.Read("orders")[0].Records, 3)
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	_, target := startSingle(t)
	source.Create("orders", 1)
	from := "mirror --from " + source.Brokers()
	for _, c := range []struct {
		command, cause string
		exitCode       int
	}{
		{"mirror", "--from is missing", 2},
		{"mirror --from kafka", "not HOST:PORT", 2},
		{from + " --topic (", "is no pattern", 2},
		{from + " --set retention=1d", "not a setting", 2},
		{from + " --topic order", `matches ["order"]`, 1},
		{from + " --replicas 3", "3 replicas need 3 brokers", 1},
		{"mirror --from " + target.Brokers(), "the same cluster", 1},
		{"mirror --from " + harness.NewAddr(t), "cannot read the source", 1},
		{"mirror wait billing --timeout 300ms", "no mirror runs with --follow", 1},
	} {
		result := target.Try(c.command)
		require.Contains(t, result.Stderr, c.cause, c.command)
		require.Equal(t, c.exitCode, result.ExitCode, c.command)
	}
}
