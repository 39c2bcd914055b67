package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newClusterUpgradeCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Raise the feature level, once every broker runs the new release",
		Long: `Raise the cluster's feature level to the highest that every broker supports.

Until then, upgraded brokers store only what the older release reads, so that you
can roll back. Afterwards the older release no longer starts. The command fails
while a broker runs an older release, or holds replicas and is down.`,
		Example: `  echolog cluster upgrade --dry-run
  echolog cluster upgrade --yes`,
		Args: exactArgs(),
	}
	confirm, output := addYesFlag(cmd), addJSONFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would happen, and change nothing")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		from, to, err := brokers.Upgrade(cmd.Context(), true)
		if err != nil {
			return err
		}
		if *dryRun || from == to {
			return output.print(cmd, upgradeOutcome{From: from, To: to})
		}
		if err := confirm.askf(cmd, "Raise the feature level from %d to %d? You cannot go back to a release without level %d.", from, to, to); err != nil {
			return err
		}
		if _, to, err = brokers.Upgrade(cmd.Context(), false); err != nil {
			return err
		}
		return output.print(cmd, upgradeOutcome{From: from, To: to, Applied: true})
	})
	return cmd
}

type upgradeOutcome struct {
	From    int  `json:"from"`
	To      int  `json:"to"`
	Applied bool `json:"applied"`
}

func (u upgradeOutcome) fill(t table) {
	switch {
	case u.Applied:
		t.row(fmt.Sprintf("raised the feature level from %d to %d", u.From, u.To))
	case u.From == u.To:
		t.row(fmt.Sprintf("the feature level is %d already, the highest that the brokers support", u.To))
	default:
		t.row(fmt.Sprintf("would raise the feature level from %d to %d; nothing was changed", u.From, u.To))
	}
}

func formatFeatureLevel(level, possible int) string {
	if possible > level {
		return fmt.Sprintf(`%d ("echolog cluster upgrade" can raise it to %d)`, level, possible)
	}
	return strconv.Itoa(level)
}
