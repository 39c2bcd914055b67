package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

const waitHelp = `--wait returns when the moves are done, and fails once --timeout passes with no
progress. Moves go on if the command ends; "echolog cluster moves" shows them.`

// moveFlags are those of every command that starts moves.
type moveFlags struct {
	options client.MoveOptions
	wait    bool
	output  *listing
}

func addMoveFlags(cmd *cobra.Command, output *listing) *moveFlags {
	m := &moveFlags{output: output}
	cmd.Flags().BoolVar(&m.options.DryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.Flags().BoolVar(&m.wait, "wait", false, "wait until the moves are done")
	addRateFlag(cmd, &m.options.Rate, " (default each broker's --move-rate)")
	return m
}

func addRateFlag(cmd *cobra.Command, rate *int64, usageEnd string) {
	cmd.Flags().Var(rateFlag{optionalSizeFlag{rate, "give bytes per second, such as 50MiB, or 0 for no limit"}},
		"rate", "bytes per second that one broker sends for moves, and that one receives; 0 is no limit"+usageEnd)
}

// rateFlag shows no default, since the brokers have that.
type rateFlag struct{ optionalSizeFlag }

func (rateFlag) String() string { return "" }

// report prints a plan and waits for it, as the flags say. settled is the note for a plan with no moves.
func (m *moveFlags) report(cmd *cobra.Command, brokers *client.Client, plan client.Plan, settled string) error {
	description := describePlan(plan, m.options.DryRun)
	if err := m.output.print(cmd, description); err != nil {
		return err
	}
	for _, note := range plan.Notes {
		notef(cmd, "%s", note)
	}
	summary := fmt.Sprintf("%s, with %s to copy", formatCount(len(plan.Moves), "move"), formatBytes(description.Bytes))
	switch {
	case len(plan.Moves) == 0:
		notef(cmd, "%s", settled)
	case m.options.DryRun:
		notef(cmd, "would start %s; nothing was changed", summary)
	case m.wait:
		notef(cmd, "started %s", summary)
		return awaitMoves(cmd, brokers, plan.Moves)
	default:
		notef(cmd, `started %s; "echolog cluster moves" shows the progress`, summary)
	}
	return nil
}

// logInterval is how often progress gets a line where there is no terminal to redraw.
const logInterval = 10 * time.Second

func awaitMoves(cmd *cobra.Command, brokers *client.Client, moves []client.Move) error {
	onTerminal, began, logged := isTerminal(os.Stderr), time.Now(), time.Now()
	err := brokers.AwaitMoves(cmd.Context(), moves, func(placement client.Placement) {
		switch {
		case onTerminal:
			fmt.Fprint(cmd.ErrOrStderr(), eraseLine, formatProgress(placement))
		case time.Since(logged) >= logInterval:
			logged = time.Now()
			notef(cmd, "%s", formatProgress(placement))
		}
	})
	if onTerminal {
		fmt.Fprint(cmd.ErrOrStderr(), eraseLine)
	}
	switch {
	case err == nil:
		notef(cmd, "finished %s in %v", formatCount(len(moves), "move"), time.Since(began).Round(time.Second/10))
	case errors.Is(err, client.ErrTimeout), errors.Is(err, context.Canceled):
		notef(cmd, `the moves go on: "echolog cluster moves" shows them, and its --cancel ends them`)
	}
	return err
}

func newClusterRebalanceCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out the brokers' replicas, bytes and leaders",
		Long: `Spread each partition over racks, and even out the brokers' replicas, bytes and
leaders, with as few moves as it can find. A balanced cluster is left alone.

` + waitHelp,
		Example: `  echolog cluster rebalance --dry-run
  echolog cluster rebalance --rate 50MiB --wait`,
		Args: exactArgs(),
	}
	moves := addMoveFlags(cmd, addJSONFlag(cmd))
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		plan, err := brokers.Rebalance(cmd.Context(), moves.options)
		if err != nil {
			return err
		}
		settled := "the cluster is balanced; nothing to move"
		if len(plan.Notes) > 0 {
			settled = "nothing to move"
		}
		return moves.report(cmd, brokers, plan, settled)
	})
	return cmd
}

func newClusterMovesCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "moves",
		Short: "Show what each broker holds and what is moving, or cancel that",
		Long: `Show what each broker holds, and each move with its bytes left.

--cancel takes every moving partition back to the replicas that it had. Moves that
are done stay done, and a drained broker stays drained. --rate re-paces all moves.

` + waitHelp,
		Example: `  echolog cluster moves
  echolog cluster moves --rate 200MiB --wait
  echolog cluster moves --cancel`,
		Args: exactArgs(),
	}
	var rate int64
	confirm, output := addYesFlag(cmd), addJSONFlag(cmd)
	cancel, wait := cmd.Flags().Bool("cancel", false, "cancel all moves"), cmd.Flags().Bool("wait", false, "wait until the moves are done")
	addRateFlag(cmd, &rate, "")
	cmd.MarkFlagsMutuallyExclusive("cancel", "rate")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		if *cancel {
			if err := cancelMoves(cmd, brokers, confirm); err != nil {
				return err
			}
		} else if rate != 0 {
			paced, err := brokers.PaceMoves(cmd.Context(), rate)
			if err != nil {
				return err
			}
			notef(cmd, "set the rate of %s", formatCount(len(paced), "move"))
		}
		placement, err := brokers.Placement(cmd.Context())
		if err == nil && *wait && len(placement.Moves) > 0 {
			if err = awaitMoves(cmd, brokers, placement.Moves); err == nil {
				placement, err = brokers.Placement(cmd.Context())
			}
		}
		if err != nil {
			return err
		}
		return output.print(cmd, describePlacement(placement))
	})
	return cmd
}

func cancelMoves(cmd *cobra.Command, brokers *client.Client, confirm *confirmation) error {
	placement, err := brokers.Placement(cmd.Context())
	if err == nil && len(placement.Moves) > 0 {
		err = confirm.askf(cmd, "Cancel %s, and delete the unfinished copies?", formatCount(len(placement.Moves), "move"))
	}
	if err != nil {
		return err
	}
	cancelled, err := brokers.CancelMoves(cmd.Context())
	if err == nil {
		notef(cmd, "cancelled %s", formatCount(len(cancelled), "move"))
	}
	return err
}
