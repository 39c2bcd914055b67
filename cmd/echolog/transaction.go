package main

import (
	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newTransactionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transaction",
		Short: "Inspect and abort transactions",
		Example: `  echolog transaction list
  echolog transaction abort billing-1`,
	}
	conn := addConnectionFlags(cmd)
	return withSubcommands(cmd, newTransactionListCommand(conn), newTransactionDescribeCommand(conn), newTransactionAbortCommand(conn))
}

func newTransactionListCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the transactional ids, each with the state of its latest transaction",
		Example: `  echolog transaction list --json | jq '.[] | select(.state == "Ongoing")'`,
		Args:    exactArgs(),
	}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		all, err := brokers.Transactions(cmd.Context())
		if err != nil {
			return err
		}
		list := transactionList{}
		for _, status := range all {
			list = append(list, summarizeTransaction(status))
		}
		return output.print(cmd, list)
	})
	return cmd
}

func newTransactionDescribeCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe ID",
		Short:   "Show a transactional id's latest transaction, and the partitions and groups that it holds up",
		Example: "  echolog transaction describe billing-1",
		Args:    exactArgs("ID"),
	}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		status, err := brokers.DescribeTransaction(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return output.print(cmd, describeTransaction(status))
	})
	return cmd
}

func newTransactionAbortCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort ID",
		Short: "Abort a transactional id's open transaction",
		Long: `Abort a transactional id's open transaction.

Readers that waited behind the transaction go on. Its producer can no longer commit
it, and may begin another. A transaction that has committed cannot be aborted.`,
		Example: "  echolog transaction abort billing-1",
		Args:    exactArgs("ID"),
	}
	confirm := addYesFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		id := args[0]
		if err := confirm.askf(cmd, "Abort the open transaction of %q?", id); err != nil {
			return err
		}
		before, err := brokers.AbortTransaction(cmd.Context(), id)
		if err != nil {
			return err
		}
		notef(cmd, "aborted the transaction of %q, in %s and %s", id, formatCount(len(before.Partitions), "partition"), formatCount(len(before.Groups), "group"))
		return nil
	})
	return cmd
}
