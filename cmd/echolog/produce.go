package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// stdinPath stands for stdin among the files.
const stdinPath = "-"

type produceOptions struct {
	partition   int32
	leaderEpoch int32
	separator   separatorFlag
	headers     pairsFlag
	keyField    string
	asJSON      bool
	asText      bool
	repartition bool
}

func newProduceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE]...",
		Short: "Send each line of the files, or of stdin, as a record",
		Long: `Send each line of the files, or of stdin, as a record.

Only the \n is taken off: an empty line is an empty record, and a last line needs
no \n. Lines are sent as they come, and a signal flushes the lines that were read.
The exit code is 0 only when every record is acknowledged; otherwise the error
says up to which line everything is stored.

With --transaction, readers get every line or none. A bad line, a signal, or input
that outlasts --transaction-timeout aborts it. Readers of its partitions wait until
it ends, which after a kill -9 is at that timeout.

With --text, a byte order mark and the \r of each \r\n are dropped, and blank lines
are skipped: use it for files from an editor or a spreadsheet.

With --key-field, each line is a JSON object. It is stored as it is, and that field
is its key; user.id names a nested one. With --json, the field is one of "value".

With --json each line is an object as consume --json prints it, with any field
left out. A record keeps its key, headers, timestamp and partition.`,
		Example: `  echolog produce logs app.log --compression zstd
  echolog produce payments batch.txt --transaction
  echo 'user1:login' | echolog produce events --key-separator : --header source=shell
  echolog produce orders orders.jsonl --key-field customer.id
  echolog produce prices prices.csv --text --key-separator ,
  echolog consume orders --json | echolog produce orders-copy --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			return exactArgs("TOPIC")(cmd, args[:min(len(args), 1)])
		},
	}
	options := produceOptions{partition: allPartitions, leaderEpoch: -1}
	conn, delivery, flags := addConnectionFlags(cmd), addDeliveryFlags(cmd), cmd.Flags()
	flags.Var(atLeast(0, &options.partition), "partition", "send every record to this partition (default by key, or spread)")
	flags.Var(&options.separator, "key-separator", "what precedes the first TEXT of a line is its key; a line without it has none")
	flags.StringVar(&options.keyField, "key-field", "", "each line is a JSON object, and the field of this `NAME` is its key")
	flags.BoolVar(&options.asText, "text", false, "drop a byte order mark, the CR at the end of a line, and blank lines")
	flags.Var(&options.headers, "header", "a header for every record; may be repeated")
	flags.BoolVar(&options.asJSON, "json", false, "read one JSON object per line")
	flags.BoolVar(&options.repartition, "repartition", false, `with --json, ignore "partition" and place records by key`)
	flags.Var(atLeast(0, &options.leaderEpoch), "leader-epoch", "send exactly this leader epoch, and do not retry")
	cmd.MarkFlagsMutuallyExclusive("json", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("key-field", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("partition", "repartition")
	transaction := addTransactionFlags(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Changed("key-field") && options.keyField == "" {
			return errors.New("--key-field is empty; name a field")
		}
		return transaction.check(cmd, delivery.config().Acks)
	}

	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		topic, paths := args[0], args[1:]
		if len(paths) == 0 {
			paths = []string{stdinPath}
		}
		if err := checkInputs(paths); err != nil {
			return err
		}
		config := delivery.config()
		if options.leaderEpoch >= 0 {
			config.LeaderEpoch = &options.leaderEpoch
		}
		producer, err := brokers.NewProducer(cmd.Context(), topic, config)
		if err != nil {
			return err
		}
		defer producer.Close()
		if err := checkPartition(topic, options.partition, producer.Partitions()); err != nil {
			return err
		}
		sender := newLineSender(cmd, producer, topic, options, config.Acks)
		if transaction.enabled {
			return sender.sendAtomically(brokers, config, transaction, paths)
		}
		return sender.sendAll(paths)
	})
	return cmd
}

// checkInputs finds a mistyped path before anything is stored.
func checkInputs(paths []string) error {
	for _, path := range paths {
		if path == stdinPath {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("cannot read %q: %w", path, errors.Unwrap(err))
		}
		if info.IsDir() {
			return fmt.Errorf("cannot read %q: it is a directory; name its files", path)
		}
	}
	return nil
}

// delivery holds the flags that say how records travel.
type delivery struct{ acks, compression string }

func addDeliveryFlags(cmd *cobra.Command) *delivery {
	d := &delivery{acks: "all", compression: "none"}
	cmd.Flags().Var(oneOf(&d.acks, "all", "1", "0"), "acks", "wait for all in-sync replicas, for the leader, or for nothing")
	cmd.Flags().Var(oneOf(&d.compression, "none", "zstd", "lz4", "snappy", "gzip"), "compression", "how batches are compressed")
	return d
}

func (d *delivery) config() client.ProducerConfig {
	acks := map[string]client.Acks{"all": client.AcksAll, "1": client.AcksLeader, "0": client.AcksNone}
	return client.ProducerConfig{Acks: acks[d.acks], Compression: client.Compression(d.compression)}
}
