package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newTopicRecoverCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover NAME --partition N",
		Short: "Bring back a partition that is damaged or has no safe replica",
		Long: `Give up the offsets that are damaged on every running replica, or bring an
offline partition back on its best replica. What any replica has is mended first.

Without --accept-data-loss this only prints what would be lost.
The broker keeps the bytes that it removes aside, and names the place.`,
		Example: `  echolog topic recover orders --partition 3
  echolog topic recover orders --partition 3 --accept-data-loss`,
		Args: exactArgs("NAME"),
	}
	partition, confirm, output := allPartitions, addYesFlag(cmd), addJSONFlag(cmd)
	cmd.Flags().Var(atLeast(0, &partition), "partition", "the damaged or offline partition")
	accept := cmd.Flags().Bool("accept-data-loss", false, "carry the recovery out")
	requireFlags(cmd, "partition")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		target := client.TopicPartition{Topic: args[0], Partition: partition}
		recovery, err := brokers.Recover(cmd.Context(), target, false)
		if err != nil {
			return err
		}
		if !*accept {
			defer notef(cmd, "nothing was changed; add --accept-data-loss to recover the partition")
			return output.print(cmd, describeRecovery(recovery))
		}
		if err := confirm.askf(cmd, "Recover partition %d of topic %s? Offsets lost: %s.", partition, args[0], describeRecovery(recovery).lostText()); err != nil {
			return err
		}
		if recovery, err = brokers.Recover(cmd.Context(), target, true); err != nil {
			return err
		}
		return output.print(cmd, describeRecovery(recovery))
	})
	return cmd
}

type recoveryDescription struct {
	Offline    string        `json:"offline"`
	Broker     int32         `json:"broker"`
	Lost       []offsetRange `json:"lost"`
	Incomplete bool          `json:"incomplete"`
	Applied    bool          `json:"applied"`
	AsidePath  string        `json:"aside_path,omitempty"`
}

// offsetRange does not include Until.
type offsetRange struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

func (r offsetRange) String() string { return fmt.Sprintf("%d-%d", r.From, r.Until-1) }

func describeRecovery(r client.Recovery) recoveryDescription {
	description := recoveryDescription{Offline: r.Offline, Broker: r.Broker, Lost: []offsetRange{}, Incomplete: r.Incomplete, Applied: r.Applied, AsidePath: r.AsidePath}
	for _, lost := range r.Lost {
		description.Lost = append(description.Lost, offsetRange(lost))
	}
	return description
}

func (d recoveryDescription) lostText() string {
	const doubt = "no running replica shows what was committed, or a log has lost its manifest"
	switch {
	case d.Incomplete && len(d.Lost) == 0:
		return "unknown, since " + doubt
	case d.Incomplete:
		return formatList(d.Lost) + " and perhaps more, since " + doubt
	case len(d.Lost) == 0:
		return "none"
	}
	return formatList(d.Lost)
}

func (d recoveryDescription) fill(t table) {
	t.row("offline because", d.Offline)
	if !d.Applied {
		t.row("would keep the replica of broker", d.Broker)
		t.row("would lose offsets", d.lostText())
		return
	}
	t.row("kept the replica of broker", d.Broker)
	t.row("lost offsets", d.lostText())
	if d.AsidePath != "" {
		t.row("removed bytes are kept in", d.AsidePath)
	}
}
