package recovery

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// This follows "Two brokers of three are down" and then "A lost disk".
func TestBrokersGoDownOneAfterTheOtherAndComeBack(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders")
	written := o.produce("orders", 0, 0, 700)
	o.run("consume orders --group billing --count 1")
	o.awaitAllWell()
	replicas := o.describe("orders").Partitions[0].Replicas
	first, survivor, second := cluster.Broker(replicas[0]), cluster.Broker(replicas[1]), cluster.Broker(replicas[2])

	first.Kill()
	written = append(written, o.produce("orders", 0, 700, 701)...)
	o.awaitFinding("broker-down", fmt.Sprintf(`broker %d is down, and holds 7 replicas => .*start it`, first.ID()))
	o.awaitFinding("under-replicated", fmt.Sprintf(`7 partitions .* on broker %[1]d; writes go on => Start broker %[1]d`, first.ID()))
	status := o.run("cluster status") // A broker that is merely down does not change the exit code.
	require.Regexp(t, `^WARNING: `, status)
	require.Regexp(t, fmt.Sprintf(`(?m)^%d +- +down `, first.ID()), status)
	require.Regexp(t, fmt.Sprintf(`(?m)^orders +0 +under-replicated +%d$`, first.ID()), status)
	require.Contains(t, o.run("topic describe orders"), fmt.Sprintf(" %d:unknown,", first.ID()))
	awaitLog(t, survivor, fmt.Sprintf(`a broker left the cluster.* peer=%d`, first.ID()), fmt.Sprintf(`leaders elected.* was=%[1]d cause="broker %[1]d left"`, first.ID()))
	awaitLog(t, survivor, fmt.Sprintf(`a replica left the ISR.* replica=%d cause="its broker left"`, first.ID()))

	second.Kill()
	o.awaitFinding("under-min-isr", `7 partitions .* refuse writes: without brokers \d and \d.* groups .* => Start brokers .*min-isr=1" for __consumer_offsets and orders`)
	require.Regexp(t, `(?s)^CRITICAL: .*orders +0 +refuses writes +\d,\d`, o.run("cluster status"))
	awaitLog(t, survivor, "partitions refuse writes")
	o.run("topic alter orders --set min-isr=1")
	o.run("topic alter __consumer_offsets --set min-isr=1")
	written = append(written, o.produce("orders", 0, 701, 702)...)
	require.Equal(t, written[1].Value+"\n", o.run("consume orders --group billing --count 1"))
	awaitLog(t, survivor, `topic altered.* topic=orders settings.min-isr="1 \(was 2\)"`, "min-isr replicas in sync again")

	require.NoError(t, second.Wipe())
	require.NoError(t, cluster.StartBrokers(t.Context()))
	o.awaitAllWell()
	o.run("topic alter orders --set min-isr=2")
	awaitLog(t, second, "copying from the leaders", "this broker has caught up")
	awaitLog(t, survivor, fmt.Sprintf(`a broker joined the cluster.* peer=%d`, second.ID()), fmt.Sprintf(`a replica joined the ISR.* replica=%d`, second.ID()))
	require.True(t, stores(t, second.DataDir(), written[0].Value))
}

// This follows "Deleted data".
func TestARestartRemovesWhatIsLeftOfDeletedRecords(t *testing.T) {
	t.Parallel()
	broker, o := startSingle(t)
	o.run("topic create orders --set segment-bytes=2KiB")
	o.run("topic create scratch")
	trimmed, deleted := o.produceBatches("orders", 4)[0], o.produce("scratch", 0, 0, 1)[0]
	o.run("topic trim orders --before 15")
	o.run("topic alter orders --set retention-bytes=0")
	awaitLog(t, broker, `topic created.* topic=orders .*settings.segment-bytes=2KiB`, `partition trimmed.* partition=orders/0 start_offset=15`, "retention removes old records.* partition=orders/0")
	o.run("topic delete scratch")
	awaitLog(t, broker, "topic deleted.* topic=scratch", "removed the files of deleted topics")
	require.NotEmpty(t, holding(readFiles(t, broker.DataDir(), "*"), deleted.Value), "the journal has it")

	require.NoError(t, broker.Terminate(t.Context()))
	require.NoError(t, broker.Start(t.Context()))
	files := readFiles(t, broker.DataDir(), "*")
	require.Empty(t, append(holding(files, trimmed.Value), holding(files, deleted.Value)...))
	awaitLog(t, broker, "stopping: ", "msg=stopped", `msg=serving .*version=\S+ commit=\S+`)
}
