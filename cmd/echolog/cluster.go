package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/diagnosis"
)

const healthPollInterval = 200 * time.Millisecond

func newClusterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Inspect, rebalance and upgrade the cluster", Example: "  echolog cluster status"}
	conn := addConnectionFlags(cmd)
	return withSubcommands(cmd, newClusterStatusCommand(conn), newClusterRebalanceCommand(conn), newClusterDrainCommand(conn),
		newClusterForgetCommand(conn), newClusterMovesCommand(conn), newClusterUpgradeCommand(conn))
}

func newClusterStatusCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what is wrong and what to do, and show the brokers",
		Long: `Say what is wrong and what to do about it, worst first. Then show the controller,
the brokers, and the partitions in trouble with the replicas that they miss.
It exits 1 if a running broker is cut off from others, or has a disk that hangs.

--wait-healthy returns once every partition has a leader, a full ISR and no
damage: the signal that the next broker may be restarted. It fails once
--timeout passes with no partition getting well.`,
		Example: `  echolog cluster status --json
  echolog cluster status --wait-healthy --timeout 10m`,
		Args: exactArgs(),
	}
	output := addJSONFlag(cmd)
	wait := cmd.Flags().Bool("wait-healthy", false, "wait until every partition has a leader, a full ISR and no damage")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wait {
			return awaitHealthy(cmd, conn, output)
		}
		cluster, err := askCluster(cmd, conn)
		if err != nil {
			return err
		}
		return errors.Join(output.print(cmd, describeCluster(cluster)), sicknessOf(cluster))
	}
	return cmd
}

func askCluster(cmd *cobra.Command, conn *connection) (client.Cluster, error) {
	brokers, err := conn.dial(cmd)
	if err != nil {
		return client.Cluster{}, err
	}
	defer brokers.Close()
	return brokers.Cluster(cmd.Context())
}

// awaitHealthy dials for each look, since the broker asked may be the one that is restarting.
func awaitHealthy(cmd *cobra.Command, conn *connection, output *listing) error {
	fewestUnwell, progressed := math.MaxInt, time.Now()
	for {
		cluster, err := askCluster(cmd, conn)
		unwell := len(cluster.Offline) + len(cluster.UnderReplicated) + len(cluster.Damaged) + len(cluster.Sick)
		switch {
		case errors.As(err, new(usageError)), errors.Is(err, client.ErrAuthentication), errors.Is(err, client.ErrTLS):
			return err
		case err == nil && cluster.Healthy():
			return output.print(cmd, describeCluster(cluster))
		case err == nil && unwell < fewestUnwell:
			fewestUnwell, progressed = unwell, time.Now()
		case conn.timeout > 0 && time.Since(progressed) >= conn.timeout:
			if err != nil {
				return err
			}
			return errors.Join(output.print(cmd, describeCluster(cluster)), sicknessOf(cluster),
				fmt.Errorf("the cluster is not healthy, and has not improved for %v; start the missing brokers, look at damaged partitions with topic describe, or raise --timeout", conn.timeout))
		}
		select {
		case <-cmd.Context().Done():
			return cmd.Context().Err()
		case <-time.After(healthPollInterval):
		}
	}
}

type clusterDescription struct {
	ID              string              `json:"id"`
	Healthy         bool                `json:"healthy"`
	Controller      int32               `json:"controller"`
	FeatureLevel    int                 `json:"feature_level"`
	PossibleLevel   int                 `json:"possible_feature_level"`
	Brokers         []brokerDescription `json:"brokers"`
	Topics          int                 `json:"topics"`
	Partitions      int                 `json:"partitions"`
	UnderReplicated []partitionName     `json:"under_replicated"`
	Offline         []partitionName     `json:"offline"`
	Damaged         []partitionName     `json:"damaged"`
	Sick            []sickBroker        `json:"sick"`
	// UnderMinISR refuse writes, and are among UnderReplicated too.
	UnderMinISR []partitionName  `json:"under_min_isr"`
	Down        []int32          `json:"down"`
	Findings    []client.Finding `json:"findings"`
	Reports     []brokerReport   `json:"reports"`
}

type brokerReport struct {
	ID             int32  `json:"id"`
	Version        string `json:"version"`
	Commit         string `json:"commit"`
	DiskFreeBytes  int64  `json:"disk_free_bytes"`
	DiskTotalBytes int64  `json:"disk_total_bytes"`
}

type sickBroker struct {
	ID         int32   `json:"id"`
	CutOffFrom []int32 `json:"cut_off_from,omitempty"`
	DiskHung   bool    `json:"disk_hung,omitempty"`
}

type brokerDescription struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack,omitempty"`
}

type partitionName struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (n partitionName) String() string { return fmt.Sprintf("%s/%d", n.Topic, n.Partition) }

func partitionNames(partitions []client.TopicPartition) []partitionName {
	names := make([]partitionName, len(partitions))
	for i, partition := range partitions {
		names[i] = partitionName(partition)
	}
	return names
}

func describeCluster(c client.Cluster) clusterDescription {
	description := clusterDescription{
		ID: c.ID, Healthy: c.Healthy(), Controller: c.Controller, Brokers: []brokerDescription{}, Topics: c.Topics, Partitions: c.Partitions,
		FeatureLevel: c.FeatureLevel, PossibleLevel: c.PossibleFeatureLevel,
		UnderReplicated: partitionNames(c.UnderReplicated), Offline: partitionNames(c.Offline),
	}
	for _, broker := range c.Brokers {
		description.Brokers = append(description.Brokers, brokerDescription(broker))
		if r, given := c.Reports[broker.ID]; given {
			description.Reports = append(description.Reports, brokerReport{broker.ID, r.Version, r.Commit, r.DiskFreeBytes, r.DiskTotalBytes})
		}
	}
	description.Findings, description.Reports = orEmpty(c.Findings), orEmpty(description.Reports)
	description.UnderMinISR, description.Down = partitionsIn(c.Findings, diagnosis.UnderMinISR), brokersIn(c.Findings, diagnosis.BrokerDown)
	description.Damaged = partitionNames(c.Damaged)
	description.Sick = make([]sickBroker, len(c.Sick))
	for i, broker := range c.Sick {
		description.Sick[i] = sickBroker(broker)
	}
	return description
}

// sicknessOf names each sick broker with its remedy, and is nil if there is none.
func sicknessOf(c client.Cluster) error {
	var errs []error
	for _, broker := range c.Sick {
		if len(broker.CutOffFrom) > 0 {
			errs = append(errs, fmt.Errorf("broker %d is cut off from brokers %v; check --peer-advertise, and its network to them and to ZooKeeper", broker.ID, broker.CutOffFrom))
		}
		if broker.DiskHung {
			errs = append(errs, fmt.Errorf("the disk of broker %d hangs; its log and its /readyz name the file", broker.ID))
		}
	}
	return errors.Join(errs...)
}

func (d clusterDescription) fill(t table) {
	fillFindings(t, d.Findings)
	t.row("cluster", d.ID)
	t.row("healthy", d.Healthy)
	t.row("controller", formatKnown(d.Controller))
	t.row("feature level", formatFeatureLevel(d.FeatureLevel, d.PossibleLevel))
	t.row("topics", d.Topics)
	t.row("partitions", d.Partitions)
	t.row("under-replicated", len(d.UnderReplicated))
	t.row("refusing writes", len(d.UnderMinISR))
	t.row("offline", len(d.Offline))
	t.row("damaged", len(d.Damaged))
	t.row("sick brokers", len(d.Sick))
	t.row()
	d.fillBrokers(t)
	fillTroubledPartitions(t, d.Findings)
}

func (d clusterDescription) fillBrokers(t table) {
	t.row("BROKER", "ADDRESS", "STATE", "DISK FREE", "VERSION", "RACK")
	for _, broker := range d.Brokers {
		free, version := absent, absent
		if i := slices.IndexFunc(d.Reports, func(r brokerReport) bool { return r.ID == broker.ID }); i >= 0 {
			if version = d.Reports[i].Version; d.Reports[i].DiskTotalBytes > 0 {
				free = formatBytes(d.Reports[i].DiskFreeBytes)
			}
		}
		t.row(broker.ID, broker.Address, brokerState(d.Findings, broker.ID), free, version, cmp.Or(broker.Rack, absent))
	}
	for _, id := range d.Down {
		t.row(id, absent, "down", absent, absent, absent)
	}
}
