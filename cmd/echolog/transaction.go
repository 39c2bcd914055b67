package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// The states of a transaction that the commands act on.
const (
	stateOngoing        = "Ongoing"
	statePrepareCommit  = "PrepareCommit"
	statePrepareAbort   = "PrepareAbort"
	stateCompleteCommit = "CompleteCommit"
	stateCompleteAbort  = "CompleteAbort"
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
		Short: "Abort a transactional id's open transaction, and fence its producer",
		Long: `Abort a transactional id's open transaction, and fence its producer.

Readers that waited behind the transaction go on. The producer gets an error, and
must be started again. A transaction that has committed cannot be aborted.`,
		Example: "  echolog transaction abort billing-1",
		Args:    exactArgs("ID"),
	}
	confirm := addYesFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		id := args[0]
		if err := confirm.askf(cmd, "Abort the open transaction of %q, and fence its producer?", id); err != nil {
			return err
		}
		before, err := brokers.AbortTransaction(cmd.Context(), id)
		if err != nil {
			return err
		}
		switch before.State {
		case stateOngoing:
			notef(cmd, "aborted the transaction of %q, in %s and %s", id, formatCount(len(before.Partitions), "partition"), formatCount(len(before.Groups), "group"))
		case statePrepareAbort, stateCompleteAbort:
			notef(cmd, "the latest transaction of %q is aborted already", id)
		case statePrepareCommit, stateCompleteCommit:
			return fmt.Errorf("%q has no open transaction: its latest has committed", id)
		default:
			return fmt.Errorf("%q has no open transaction", id)
		}
		return nil
	})
	return cmd
}
