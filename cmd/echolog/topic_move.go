package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newTopicMoveCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move NAME",
		Short: "Give one partition other replicas",
		Long: `Give one partition the replicas of --to. The first is its preferred leader.
It replaces a move of that partition that is under way.

` + waitHelp,
		Example: "  echolog topic move orders --partition 0 --to 1,2,4 --wait",
		Args:    exactArgs("NAME"),
	}
	partition, to := int32(-1), brokersFlag{}
	cmd.Flags().Var(atLeast(0, &partition), "partition", "the partition to move")
	cmd.Flags().Var(&to, "to", "the brokers that are to hold it")
	cobra.CheckErr(cmd.MarkFlagRequired("partition"))
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	moves := addMoveFlags(cmd, addJSONFlag(cmd))
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		plan, err := brokers.MovePartition(cmd.Context(), client.TopicPartition{Topic: args[0], Partition: partition}, to, moves.options)
		if err != nil {
			return err
		}
		return moves.report(cmd, brokers, plan, fmt.Sprintf("%s/%d is on brokers %s already", args[0], partition, formatList(to)))
	})
	return cmd
}

// brokersFlag is a list of ids. Giving it again adds to the list.
type brokersFlag []int32

func (f *brokersFlag) Type() string   { return "ID,..." }
func (f *brokersFlag) String() string { return "" }

func (f *brokersFlag) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		var id int32
		if err := atLeast(1, &id).Set(strings.TrimSpace(item)); err != nil {
			return fmt.Errorf("%q is not a broker's id; give ids with commas between them, such as 1,2,4", item)
		}
		*f = append(*f, id)
	}
	return nil
}

// withReplicasFlag adds --replicas to topic alter, whose other changes are made at once and so do not combine with it.
func withReplicasFlag(cmd *cobra.Command, conn *connection, output *listing) *cobra.Command {
	var count int32
	cmd.Flags().Var(atLeast(1, &count), "replicas", "new number of replicas of each partition")
	moves, alterAtOnce := addMoveFlags(cmd, output), cmd.RunE
	cmd.MarkFlagsOneRequired("partitions", "set", "reset", "replicas")
	setReplicas := conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		plan, err := brokers.SetReplicas(cmd.Context(), args[0], count, moves.options)
		if err != nil {
			return err
		}
		return moves.report(cmd, brokers, plan, fmt.Sprintf("topic %s has %s already", args[0], formatCount(count, "replica")))
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch given := cmd.Flags().Changed; {
		case count > 0 && (given("partitions") || given("set") || given("reset")):
			return usageErrorf("--replicas takes time and the other changes do not; make them in two commands. min-isr follows the replicas by itself, unless you have set it")
		case count > 0:
			return setReplicas(cmd, args)
		case given("dry-run") || given("rate"):
			return usageErrorf("--dry-run and --rate are only for --replicas")
		}
		return alterAtOnce(cmd, args)
	}
	return cmd
}
