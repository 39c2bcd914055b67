package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

const settingsHelp = `Settings: min-isr, cleanup (delete, compact, compact,delete or none), retention-time,
retention-bytes, segment-bytes, segment-time, tombstone-time, max-batch-bytes,
min-compaction-lag, max-compaction-lag, timestamp-type (create or append),
timestamp-max-behind, timestamp-max-ahead. The last five are shown only once set.
Sizes and durations take units, such as 64MiB and 7d.`

func newTopicCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "Create, inspect, change and delete topics",
		Example: `  echolog topic create orders --partitions 6
  echolog topic describe orders`,
	}
	conn := addConnectionFlags(cmd)
	return withSubcommands(cmd,
		newTopicCreateCommand(conn), newTopicListCommand(conn), newTopicDescribeCommand(conn), newTopicAlterCommand(conn),
		newTopicMoveCommand(conn), newTopicDeleteCommand(conn), newTopicTrimCommand(conn), newTopicRecoverCommand(conn))
}

func newTopicCreateCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic, and print the settings in force",
		Long:  "Create a topic, and print the settings in force.\n\n" + settingsHelp,
		Example: `  echolog topic create orders --partitions 6 --set retention-time=30d
  echolog topic create users --set cleanup=compact --if-not-exists`,
		Args: exactArgs("NAME"),
	}
	var (
		spec        client.TopicSpec
		minISR      int32
		set         pairsFlag
		ifNotExists bool
	)
	flags, output := cmd.Flags(), addJSONFlag(cmd)
	flags.Var(atLeast(1, &spec.Partitions), "partitions", "number of partitions (default the broker's default-partitions, or 1)")
	flags.Var(atLeast(1, &spec.Replicas), "replicas", "copies of each partition (default the broker's default-replicas, or 3 in a cluster)")
	flags.Var(atLeast(1, &minISR), "min-isr", "replicas that must be in sync to write (default the lesser of 2 and the replicas)")
	flags.Var(&set, "set", "a setting; may be repeated")
	flags.BoolVar(&ifNotExists, "if-not-exists", false, "succeed if the topic exists, and leave it as it is")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if minISR > 0 {
			set = append(set, pair{key: "min-isr", value: strconv.Itoa(int(minISR))})
		}
		spec.Settings, err = settingsOf(set)
		return err
	}
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		spec.Name = args[0]
		topic, err := brokers.CreateTopic(cmd.Context(), spec)
		summary := "created topic %s"
		if ifNotExists && errors.Is(err, client.ErrTopicExists) {
			topic, err = brokers.Topic(cmd.Context(), spec.Name)
			summary = "topic %s already exists, and is unchanged"
		}
		if spec.Replicas == 0 && errors.Is(err, client.ErrInvalidReplicas) {
			notef(cmd, "no --replicas was given, so the brokers' --default-replicas counts")
		}
		if err != nil {
			return err
		}
		notef(cmd, summary, topic.Name)
		return output.print(cmd, summarizeTopic(topic))
	})
	return cmd
}

func settingsOf(pairs pairsFlag) (map[string]string, error) {
	settings := make(map[string]string, len(pairs))
	for _, p := range pairs {
		key := strings.ToLower(p.key)
		if earlier, repeated := settings[key]; repeated && earlier != p.value {
			return nil, usageErrorf("%q is set twice, to %q and to %q", key, earlier, p.value)
		}
		settings[key] = p.value
	}
	return settings, nil
}

func newTopicListCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the topics",
		Example: `  echolog topic list
  echolog topic list --json | jq -r '.[].name'`,
		Args: exactArgs(),
	}
	output, all := addJSONFlag(cmd), cmd.Flags().Bool("all", false, "include internal topics")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		topics, err := brokers.Topics(cmd.Context())
		if err != nil {
			return err
		}
		list := topicList{}
		for _, topic := range topics {
			if *all || !topic.Internal {
				list = append(list, summarizeTopic(topic))
			}
		}
		return output.print(cmd, list)
	})
	return cmd
}

func newTopicDescribeCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a topic's settings, and each partition's leader, ISR, offsets and lag",
		Example: "  echolog topic describe orders --json",
		Args:    exactArgs("NAME"),
	}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		topic, err := brokers.DescribeTopic(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return output.print(cmd, describeTopic(topic))
	})
	return cmd
}

func newTopicAlterCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Add partitions to a live topic, or change its replicas or settings",
		Long: `Add partitions to a live topic, or change its settings.
With more partitions, a key's later records may go to another partition.

--replicas copies or removes replicas in the background, for internal topics too.
` + waitHelp + `

` + settingsHelp,
		Example: `  echolog topic alter orders --partitions 12
  echolog topic alter orders --replicas 3 --wait
  echolog topic alter orders --set retention-bytes=10GiB --reset retention-time`,
		Args: exactArgs("NAME"),
	}
	var (
		change client.TopicChange
		set    pairsFlag
	)
	flags, output := cmd.Flags(), addJSONFlag(cmd)
	flags.Var(atLeast(1, &change.Partitions), "partitions", "new number of partitions, which cannot be lower")
	flags.Var(&set, "set", "a setting; may be repeated")
	flags.StringArrayVar(&change.Reset, "reset", nil, "the `KEY` of a setting to put back to its default; may be repeated")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		change.Settings, err = settingsOf(set)
		return err
	}
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		topic, err := brokers.AlterTopic(cmd.Context(), args[0], change)
		if err != nil {
			return err
		}
		notef(cmd, "altered topic %s", topic.Name)
		return output.print(cmd, summarizeTopic(topic))
	})
	return withReplicasFlag(cmd, conn, output)
}

func newTopicDeleteCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a topic and all its records",
		Example: "  echolog topic delete orders",
		Args:    exactArgs("NAME"),
	}
	confirm := addYesFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		topic, err := brokers.Topic(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if err := confirm.askf(cmd, "Delete topic %s and all its records?", topic.Name); err != nil {
			return err
		}
		if err := brokers.DeleteTopic(cmd.Context(), topic.Name); err != nil {
			return err
		}
		notef(cmd, "deleted topic %s", topic.Name)
		return nil
	})
	return cmd
}
