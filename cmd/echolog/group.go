package main

import (
	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group",
		Short: "Inspect, reset and delete consumer groups",
		Example: `  echolog group describe workers
  echolog group reset workers --topic jobs --to start`,
	}
	conn := addConnectionFlags(cmd)
	return withSubcommands(cmd, newGroupListCommand(conn), newGroupDescribeCommand(conn), newGroupResetCommand(conn), newGroupDeleteCommand(conn))
}

func newGroupListCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the groups", Example: "  echolog group list", Args: exactArgs()}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		groups, err := brokers.Groups(cmd.Context())
		if err != nil {
			return err
		}
		list := groupList{}
		for _, group := range groups {
			list = append(list, groupSummary{Name: group.Name, State: group.State, Protocol: group.Protocol})
		}
		return output.print(cmd, list)
	})
	return cmd
}

func newGroupDescribeCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a group's members, and each partition's committed offset, end and lag",
		Example: "  echolog group describe workers --json | jq '[.partitions[].lag] | add'",
		Args:    exactArgs("NAME"),
	}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		group, err := brokers.DescribeGroup(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return output.print(cmd, describeGroup(group))
	})
	return cmd
}

func newGroupResetCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset NAME --topic TOPIC --to POSITION",
		Short: "Move a group's committed offsets",
		Long:  "Move a group's committed offsets. This is refused while the group has members.\n\n" + positionHelp,
		Example: `  echolog group reset workers --topic jobs --to 2h --dry-run
  echolog group reset workers --topic jobs --partition 3 --to end`,
		Args: exactArgs("NAME"),
	}
	var to positionFlag
	only, flags, output := allPartitions, cmd.Flags(), addJSONFlag(cmd)
	topic := flags.String("topic", "", "the `TOPIC` whose offsets move")
	flags.Var(&to, "to", "the next position that the group reads")
	flags.Var(atLeast(0, &only), "partition", "move only this partition")
	dryRun := flags.Bool("dry-run", false, "print the moves, and make none")
	requireFlags(cmd, "topic", "to")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		partitions, err := selectPartitions(cmd.Context(), brokers, *topic, only)
		if err != nil {
			return err
		}
		targets, err := resolveInRange(cmd.Context(), brokers, partitions, to.position)
		if err != nil {
			return err
		}
		resets, err := brokers.ResetGroup(cmd.Context(), args[0], positionsAt(targets), *dryRun)
		if err != nil {
			return err
		}
		if *dryRun {
			notef(cmd, "dry run: no offset was moved")
		}
		moves := offsetMoves{}
		for _, reset := range resets {
			moves = append(moves, offsetMove{partitionName: partitionName(reset.TopicPartition), From: reset.From, To: reset.To})
		}
		return output.print(cmd, moves)
	})
	return cmd
}

func newGroupDeleteCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a group that has no members, with its committed offsets",
		Example: "  echolog group delete workers",
		Args:    exactArgs("NAME"),
	}
	confirm := addYesFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		if err := confirm.askf(cmd, "Delete group %q and its committed offsets?", args[0]); err != nil {
			return err
		}
		if err := brokers.DeleteGroup(cmd.Context(), args[0]); err != nil {
			return err
		}
		notef(cmd, "deleted group %q", args[0])
		return nil
	})
	return cmd
}
