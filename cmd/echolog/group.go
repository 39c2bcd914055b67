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
	cmd := &cobra.Command{Use: "list", Short: "List the groups, with their members, lag and topics", Example: "  echolog group list", Args: exactArgs()}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		groups, err := brokers.DescribeGroups(cmd.Context())
		if err != nil {
			return err
		}
		list := groupList{}
		for _, group := range groups {
			list = append(list, listGroup(group))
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
