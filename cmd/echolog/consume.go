package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// noCount is the value of --count when it is not given.
const noCount int64 = -1

type consumeOptions struct {
	from, until positionFlag
	partition   int32
	group       string
	count       int64
	follow      bool
	uncommitted bool
	rack        string
	separator   separatorFlag
	asJSON      bool
	format      recordFormat
	assignor    string
	// key is nil unless only its records are printed.
	key          []byte
	keyPartition bool
}

func newConsumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, one per line",
		Long: `Print each record's value and a \n, from the start to the committed end.

Records of aborted transactions are left out, and a partition ends at its oldest
open transaction. With --uncommitted, the records of both are printed too.

With --group, the group's members share the partitions and each goes on from the
group's committed offsets; --from applies only where there is none. It commits
only what it has written out, but a program further down the pipe may not have
handled that yet.

With --key, only that key's records are printed. Every partition is searched,
since producers differ in where they put a key. --key-partition reads only the one
that echolog produce and Kafka's Java client choose at today's partition count.

` + formatHelp + "\n\n" + positionHelp,
		Example: `  echolog consume logs --from -20 --follow
  echolog consume orders --from 1h --until 15m --json
  echolog consume orders --key user1 --format '%d %p/%o %s'
  echolog consume jobs --group workers --count 100`,
		Args: exactArgs("TOPIC"),
	}
	options := consumeOptions{from: positionFlag{text: "start", position: client.Start()}, partition: allPartitions, count: noCount, assignor: string(client.AnyAssignor)}
	conn, flags := addConnectionFlags(cmd), cmd.Flags()
	flags.Var(&options.from, "from", "the first position to print")
	flags.Var(&options.until, "until", "stop before this position (default the committed end)")
	flags.Var(atLeast(0, &options.partition), "partition", "read only this partition")
	flags.StringVar(&options.group, "group", "", "read as a member of the group of this `NAME`")
	flags.Var(atLeast(0, &options.count), "count", "stop after this many records")
	flags.BoolVarP(&options.follow, "follow", "f", false, "wait for more records at the end")
	flags.BoolVar(&options.uncommitted, "uncommitted", false, "also print the records of open and aborted transactions")
	flags.StringVar(&options.rack, "rack", "", "read from replicas in the rack of this `NAME`, where there are any")
	flags.Var(&options.separator, "key-separator", "print the key and TEXT before the value of each record that has a key")
	flags.BoolVar(&options.asJSON, "json", false, "print one JSON object per record")
	flags.Var(&options.format, "format", "print each record in this form, such as '%p/%o %k=%s'")
	key := flags.String("key", "", "print only the records whose key is `TEXT`")
	flags.BoolVar(&options.keyPartition, "key-partition", false, "with --key, read only the partition that the key hashes to")
	flags.Var(oneOf(&options.assignor, string(client.AnyAssignor), string(client.CooperativeSticky), string(client.Range)),
		"assignor", "with --group, how its members share the partitions")
	cmd.MarkFlagsMutuallyExclusive("json", "key-separator", "format")
	cmd.MarkFlagsMutuallyExclusive("key-partition", "partition")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if options.follow && options.until.at.After(time.Now()) {
			return errors.New("--follow cannot wait for an --until time that lies ahead; give an offset, or stop it with a signal")
		}
		switch {
		case flags.Changed("key") && flags.Changed("group"):
			return errors.New("--key cannot go with --group, which would commit the records that it leaves out")
		case flags.Changed("key"):
			options.key = []byte(*key)
		case options.keyPartition:
			return errors.New("--key-partition needs --key")
		case flags.Changed("assignor") && !flags.Changed("group"):
			return errors.New("--assignor needs --group")
		}
		if options.uncommitted {
			options.from.position, options.until.position = options.from.position.Uncommitted(), options.until.position.Uncommitted()
		}
		return nil
	}
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		partitions, err := selectPartitions(cmd.Context(), brokers, args[0], options.partition)
		if err != nil {
			return err
		}
		if options.keyPartition {
			options.partition = client.PartitionForKey(options.key, int32(len(partitions)))
			partitions = partitions[options.partition:][:1]
		}
		ends, err := options.resolveEnds(cmd.Context(), brokers, partitions)
		if err != nil {
			return err
		}
		run := newConsumption(cmd, options, ends)
		if flags.Changed("group") {
			return run.finish(run.readAsMember(brokers, args[0], partitions))
		}
		return run.finish(run.readAlone(brokers, args[0], partitions))
	})
	return cmd
}

// resolveEnds returns the offsets to stop at, or nil to stay for ever.
func (o *consumeOptions) resolveEnds(ctx context.Context, brokers *client.Client, partitions []client.TopicPartition) (offsets, error) {
	last := client.End()
	if o.uncommitted {
		last = last.Uncommitted()
	}
	switch hasUntil := o.until.text != ""; {
	case o.follow && !hasUntil:
		return nil, nil
	case o.follow:
		return resolve(ctx, brokers, partitions, o.until.position)
	case !hasUntil:
		return resolve(ctx, brokers, partitions, last)
	}
	untils, err := resolve(ctx, brokers, partitions, o.until.position)
	if err != nil {
		return nil, err
	}
	ends, err := resolve(ctx, brokers, partitions, last)
	for partition, end := range ends {
		ends[partition] = min(end, untils[partition])
	}
	return ends, err
}
