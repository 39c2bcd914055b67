package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// maxShift is past any log's length, and keeps sums of offsets from overflowing.
const maxShift = 1 << 60

type groupReset struct {
	topic     string
	partition int32
	to        positionFlag
	shift     int64
	dryRun    bool
}

func newGroupResetCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset NAME --topic TOPIC --to POSITION | --shift N",
		Short: "Move a group's committed offsets",
		Long: `Move a group's committed offsets. This is refused while the group has members,
unless it is a dry run. A group that does not exist is created.

` + positionHelp,
		Example: `  echolog group reset workers --topic jobs --to 2h --dry-run
  echolog group reset workers --topic jobs --partition 3 --to end
  echolog group reset workers --topic jobs --shift -100`,
		Args: exactArgs("NAME"),
	}
	r, flags, output := groupReset{partition: allPartitions}, cmd.Flags(), addJSONFlag(cmd)
	flags.StringVar(&r.topic, "topic", "", "the `TOPIC` whose offsets move")
	flags.Var(&r.to, "to", "the next position that the group reads")
	flags.Int64Var(&r.shift, "shift", 0, "move each committed offset on by `N`, or back if N is negative")
	flags.Var(atLeast(0, &r.partition), "partition", "move only this partition")
	flags.BoolVar(&r.dryRun, "dry-run", false, "print the moves, and make none")
	requireFlags(cmd, "topic")
	cmd.MarkFlagsOneRequired("to", "shift")
	cmd.MarkFlagsMutuallyExclusive("to", "shift")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		moves, err := r.run(cmd, brokers, args[0])
		if err != nil {
			return err
		}
		return output.print(cmd, moves)
	})
	return cmd
}

func (r *groupReset) run(cmd *cobra.Command, brokers *client.Client, name string) (offsetMoves, error) {
	ctx, shifting := cmd.Context(), cmd.Flags().Changed("shift")
	partitions, err := selectPartitions(ctx, brokers, r.topic, r.partition)
	if err != nil {
		return nil, err
	}
	group, err := brokers.DescribeGroup(ctx, name)
	isNew := errors.Is(err, client.ErrUnknownGroup)
	if err != nil && (!isNew || shifting) {
		return nil, err
	}
	var targets offsets
	if shifting {
		targets, err = r.shifted(cmd, group, partitions)
	} else {
		targets, err = resolveInRange(ctx, brokers, partitions, r.to.position)
	}
	if err != nil {
		return nil, err
	}
	resets, err := brokers.ResetGroup(ctx, name, positionsAt(targets), r.dryRun)
	if err != nil {
		return nil, err
	}
	moves := offsetMoves{}
	for _, reset := range resets {
		moves = append(moves, offsetMove{partitionName: partitionName(reset.TopicPartition), From: reset.From, To: reset.To})
		if reset.Clamped {
			notef(cmd, "partition %d has no offset %d, so the move stops at %d", reset.Partition, targets[reset.TopicPartition], reset.To)
		}
	}
	r.explain(cmd, name, isNew, len(group.Members))
	return moves, nil
}

func (r *groupReset) shifted(cmd *cobra.Command, group client.Group, partitions []client.TopicPartition) (offsets, error) {
	targets := offsets{}
	for _, p := range group.Partitions {
		if p.Topic == r.topic && p.Committed >= 0 && (r.partition == allPartitions || r.partition == p.Partition) {
			targets[p.TopicPartition] = min(p.Committed, maxShift) + min(max(r.shift, -maxShift), maxShift)
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("group %q has committed no offset there to shift; use --to", group.Name)
	}
	left := slices.DeleteFunc(partitions, func(p client.TopicPartition) bool { _, moved := targets[p]; return moved })
	if len(left) > 0 {
		notef(cmd, "left alone, with no committed offset to shift: %s", formatList(partitionNames(left)))
	}
	return targets, nil
}

func (r *groupReset) explain(cmd *cobra.Command, name string, isNew bool, members int) {
	switch {
	case isNew && r.dryRun:
		notef(cmd, `group %q is new, and would be created; "echolog group list" shows those that exist`, name)
	case isNew:
		notef(cmd, `group %q is new, and was created; if the name is mistyped, remove it with "echolog group delete"`, name)
	case members > 0 && r.dryRun:
		notef(cmd, "group %q has %s; stop its members before the reset", name, formatCount(members, "member"))
	}
	if r.dryRun {
		notef(cmd, "dry run: no offset was moved")
	}
}
