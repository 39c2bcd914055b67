package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// brokerArgument takes a command's one argument as a broker's id.
func brokerArgument(id *int32) cobra.PositionalArgs {
	return cobra.MatchAll(exactArgs("ID"), func(_ *cobra.Command, args []string) error {
		if err := atLeast(1, id).Set(args[0]); err != nil {
			return fmt.Errorf("%q is not a broker's id: %w", args[0], err)
		}
		return nil
	})
}

func newClusterDrainCommand(conn *connection) *cobra.Command {
	var id int32
	cmd := &cobra.Command{
		Use:   "drain ID",
		Short: "Move every replica off a broker, alive or dead",
		Long: `Move every replica off a broker. A dead broker's are copied from their leaders.

The broker gets no new replicas from then on, also after a restart. --undo ends
that and cancels what is still moving off it; a rebalance then fills it again.

` + waitHelp,
		Example: `  echolog cluster drain 3 --wait
  echolog cluster drain 3 --undo`,
		Args: brokerArgument(&id),
	}
	moves, undo := addMoveFlags(cmd, addJSONFlag(cmd)), cmd.Flags().Bool("undo", false, "let the broker take replicas again")
	for _, flag := range []string{"dry-run", "wait", "rate", "json"} {
		cmd.MarkFlagsMutuallyExclusive("undo", flag)
	}
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		if *undo {
			err := brokers.Undrain(cmd.Context(), id)
			if err == nil {
				notef(cmd, `broker %d takes replicas again; "echolog cluster rebalance" gives it its share`, id)
			}
			return err
		}
		plan, err := brokers.Drain(cmd.Context(), id, moves.options)
		if err == nil {
			err = moves.report(cmd, brokers, plan, fmt.Sprintf("broker %d holds no replicas", id))
		}
		if err != nil || moves.options.DryRun || !moves.wait {
			return err
		}
		return checkEmpty(cmd, brokers, id)
	})
	return cmd
}

// checkEmpty is what lets a script stop the broker next.
func checkEmpty(cmd *cobra.Command, brokers *client.Client, id int32) error {
	placement, err := brokers.Placement(cmd.Context())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(placement.Brokers, func(b client.BrokerLoad) bool { return b.ID == id && b.Replicas > 0 }) {
		return fmt.Errorf("broker %d has been given replicas meanwhile; drain it again", id)
	}
	notef(cmd, `broker %d is drained; to retire it, stop it and run "echolog cluster forget %d"`, id, id)
	return nil
}

func newClusterForgetCommand(conn *connection) *cobra.Command {
	var id int32
	cmd := &cobra.Command{
		Use:   "forget ID",
		Short: "Stop waiting for a broker that will not return",
		Long: `Stop waiting for a broker that holds no replicas; drain it first.
Deleted topics no longer wait for it to remove their files.

--drop-replicas is for a dead broker that cannot be drained, since there are too
few brokers or the cluster is at feature level 1. Its partitions go on with one
replica fewer. The last copy of a partition is never given up.

If a forgotten broker starts again, it removes its logs and joins as a new, empty one.`,
		Example: `  echolog cluster forget 3
  echolog cluster forget 3 --drop-replicas --dry-run`,
		Args: brokerArgument(&id),
	}
	var options client.ForgetOptions
	confirm, output := addYesFlag(cmd), addJSONFlag(cmd)
	cmd.Flags().BoolVar(&options.DropReplicas, "drop-replicas", false, "give up the replicas that a dead broker still has")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would happen, and change nothing")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		outcome, err := brokers.Forget(cmd.Context(), id, client.ForgetOptions{DropReplicas: options.DropReplicas, DryRun: true})
		if err == nil && !options.DryRun {
			err = confirm.askf(cmd, "Forget broker %d, with %s? If it starts again, it removes its logs.", id, formatCount(outcome.DroppedReplicas, "replica"))
		}
		if err == nil && !options.DryRun {
			_, err = brokers.Forget(cmd.Context(), id, options)
		}
		if err != nil {
			return err
		}
		return output.print(cmd, forgetOutcome{Broker: id, Forgotten: outcome, Applied: !options.DryRun})
	})
	return cmd
}

type forgetOutcome struct {
	Broker int32 `json:"broker"`
	client.Forgotten
	Applied bool `json:"applied"`
}

func (f forgetOutcome) fill(t table) {
	if f.Applied {
		t.row(fmt.Sprintf("forgot broker %d; if it starts again, it removes its logs and joins as a new broker", f.Broker))
	} else {
		t.row(fmt.Sprintf("would forget broker %d; nothing was changed", f.Broker))
	}
	if f.Live {
		t.row("it is still running, and gets no replicas; stop it")
	}
	if f.DroppedReplicas > 0 {
		t.row(fmt.Sprintf(`%s given up, of %s; "echolog topic alter --replicas" restores the count`, formatCount(f.DroppedReplicas, "replica"), formatList(f.ShortTopics)))
	}
}
