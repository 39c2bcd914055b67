package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/mirror"
)

func newMirrorStatusCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the mirrors that copy into this cluster, their lag, and which groups may move",
		Example: `  echolog mirror status --brokers echolog:9092`,
		Args:    exactArgs(),
	}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		mirrors, err := brokers.Mirrors(cmd.Context())
		if err != nil {
			return err
		}
		if len(mirrors) == 0 {
			notef(cmd, "no mirror has reported since the broker started")
		}
		return output.print(cmd, mirrorList(orEmpty(mirrors)))
	})
	return cmd
}

func newMirrorWaitCommand(conn *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "wait GROUP",
		Short: "Wait until a group that has stopped on the source can start on this cluster",
		Long: `Wait until a running mirror has seen, after this command began, that the group has no members
on the source, and has copied its last offsets and all records before them.`,
		Example: `  systemctl stop billing && echolog mirror wait billing && systemctl start billing-on-echolog`,
		Args:    exactArgs("GROUP"),
		RunE: conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
			ctx := cmd.Context()
			if conn.timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, conn.timeout)
				defer cancel()
			}
			err := mirror.AwaitGroup(ctx, brokers, args[0])
			if err == nil {
				notef(cmd, "group %s is ready to start on the target", args[0])
			}
			return cmp.Or(cmd.Context().Err(), err)
		}),
	}
}

type mirrorList []client.Mirror

func (l mirrorList) fill(t table) {
	for i, m := range l {
		state := "running"
		if age := (time.Duration(m.AgeMillis) * time.Millisecond).Round(time.Second); m.Finished {
			state = fmt.Sprintf("ended %s ago", age)
		} else if !mirror.IsRunning(m) {
			state = fmt.Sprintf("silent for %s, so what follows is old; is it running?", age)
		}
		if i > 0 {
			t.row()
		}
		t.row("source", fmt.Sprintf("%s (cluster %s)", m.Source, m.SourceCluster))
		t.row("state", state)
		if m.Problem != "" {
			t.row("problem", m.Problem)
		}
		t.row()
		mirrorView(m).fill(t)
		for _, topic := range m.Topics {
			if topic.Problem != "" {
				t.row(topic.Name + ": " + topic.Problem)
			}
		}
	}
}

type mirrorView client.Mirror

func (v mirrorView) lag() (offsets int64) {
	for _, topic := range v.Topics {
		if !topic.Stopped {
			offsets += topic.Lag
		}
	}
	return offsets
}

func (v mirrorView) fill(t table) {
	t.row("TOPIC", "PARTITIONS", "SOURCE-END", "COPIED-TO", "LAG")
	for _, topic := range v.Topics {
		lag := formatKnown(topic.Lag)
		if topic.Stopped {
			lag = "refused"
		}
		t.row(topic.Name, topic.Partitions, topic.SourceEnd, topic.Copied, lag)
	}
	if len(v.Groups) > 0 {
		t.row()
		t.row("GROUP", "STATE")
	}
	for _, group := range v.Groups {
		t.row(group.Name, group.State)
	}
}
