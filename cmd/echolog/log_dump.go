//go:build !windows

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec" //nolint:depguard // Stored batches are what this command prints.
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
)

func newLogDumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump DIR",
		Short: "Print the batches in a data directory, or their records",
		Long: `Print one line for each batch in a data directory, committed or not.

It takes no lock, so the broker may be running; a segment that the broker removes
meanwhile then shows as damage. With --json it prints one object per batch, and
with --records too, one per record: that of consume --json, with leader_epoch.`,
		Example: `  echolog log dump ./data
  echolog log dump ./data --topic orders --partition 0 --records --json`,
		Args: exactArgs("DIR"),
	}
	var dump logDump
	only, flags := allPartitions, cmd.Flags()
	topic := flags.String("topic", "", "print only this `TOPIC`")
	flags.Var(atLeast(0, &only), "partition", "print only this partition")
	flags.BoolVar(&dump.withRecords, "records", false, "print each record")
	flags.BoolVar(&dump.asJSON, "json", false, "print one JSON object per line")
	wanted := func(log storage.Identity) bool {
		return (*topic == "" || *topic == topicOf(log)) && (only == allPartitions || only == log.Partition.Index)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dump.out, dump.reader.Reuse = bufio.NewWriterSize(cmd.OutOrStdout(), writeBytes), true
		reports, err := storage.Dump(vfs.OS, args[0], wanted, func(stored storage.StoredBatch) error {
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return dump.print(stored)
		})
		if flushErr := dump.out.Flush(); err == nil {
			err = flushErr
		}
		switch {
		case isClosedPipe(err):
			return nil
		case err == nil && len(reports) == 0 && (*topic != "" || only != allPartitions):
			return fmt.Errorf("%q holds no such log; leave out --topic and --partition to see what it holds", args[0])
		}
		return errors.Join(err, damageIn(reports))
	}
	return cmd
}

type batchDescription struct {
	partitionName
	File          string `json:"file"`
	Position      int64  `json:"position"`
	Bytes         int    `json:"bytes"`
	BaseOffset    int64  `json:"base_offset"`
	LastOffset    int64  `json:"last_offset"`
	Records       int32  `json:"records"`
	LeaderEpoch   int32  `json:"leader_epoch"`
	MaxTimestamp  string `json:"max_timestamp"`
	Compression   string `json:"compression"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	BaseSequence  int32  `json:"base_sequence"`
	// Transactional is set for the batches of a transaction, and Marker for the one that ends it.
	Transactional bool               `json:"transactional,omitempty"`
	Marker        *markerDescription `json:"marker,omitempty"`
}

// markerDescription has FirstOffset -1 if the transaction has no record in the partition.
type markerDescription struct {
	Outcome     string `json:"outcome"`
	Number      int64  `json:"number"`
	FirstOffset int64  `json:"first_offset"`
}

func describeMarker(b codec.Batch) *markerDescription {
	marker, ok := b.Marker()
	if !ok {
		return nil
	}
	description := &markerDescription{Outcome: "abort", Number: marker.Number, FirstOffset: marker.FirstOffset}
	if marker.Commit {
		description.Outcome = "commit"
	}
	return description
}

func (b batchDescription) transactionText() string {
	switch {
	case b.Marker != nil:
		return fmt.Sprintf(" marker=%s number=%d first=%s", b.Marker.Outcome, b.Marker.Number, formatKnown(b.Marker.FirstOffset))
	case b.Transactional:
		return " transactional"
	}
	return ""
}

func describeBatch(stored storage.StoredBatch) batchDescription {
	b := stored.Batch
	return batchDescription{
		partitionName: partitionName{Topic: topicOf(stored.Identity), Partition: stored.Identity.Partition.Index},
		File:          stored.File, Position: stored.Position, Bytes: len(b),
		BaseOffset: b.BaseOffset(), LastOffset: b.LastOffset(), Records: b.RecordCount(), LeaderEpoch: b.LeaderEpoch(),
		MaxTimestamp: time.UnixMilli(b.MaxTimestamp()).UTC().Format(timestampLayout), Compression: b.Compression().String(),
		ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), BaseSequence: b.BaseSequence(),
		Transactional: b.IsTransactional(), Marker: describeMarker(b),
	}
}

// logDump streams, since a log can be larger than memory.
type logDump struct {
	out                 *bufio.Writer
	withRecords, asJSON bool

	file    string
	reader  codec.RecordReader
	encoder recordEncoder
}

func (d *logDump) print(stored storage.StoredBatch) error {
	batch := describeBatch(stored)
	var err error
	switch {
	case !d.asJSON:
		err = d.printBatchLine(batch)
	case !d.withRecords:
		err = json.NewEncoder(d.out).Encode(batch)
	}
	if err != nil || !d.withRecords || stored.Batch.IsControl() {
		return err
	}
	return d.printRecords(stored.Batch, batch.partitionName)
}

func (d *logDump) printBatchLine(b batchDescription) error {
	if b.File != d.file {
		d.file = b.File
		fmt.Fprintln(d.out, printable(fmt.Sprintf("%v %s", b.partitionName, b.File)))
	}
	_, err := fmt.Fprintf(d.out, "  offsets=%d-%d records=%d epoch=%d position=%d bytes=%d compression=%s producer=%d/%d sequence=%d time=%s%s\n",
		b.BaseOffset, b.LastOffset, b.Records, b.LeaderEpoch, b.Position, b.Bytes, b.Compression, b.ProducerID, b.ProducerEpoch, b.BaseSequence, b.MaxTimestamp, b.transactionText())
	return err
}

func (d *logDump) printRecords(batch codec.Batch, from partitionName) error {
	if err := d.reader.Reset(batch, codec.MaxBatchBytes); err != nil {
		return err
	}
	var stored codec.Record
	record := client.Record{Topic: from.Topic, Partition: from.Partition}
	for d.reader.Next(&stored) {
		record.Offset, record.Timestamp = stored.Offset, time.UnixMilli(stored.TimestampMillis)
		record.Key, record.Value, record.Headers = stored.Key, stored.Value, record.Headers[:0]
		for _, header := range stored.Headers {
			record.Headers = append(record.Headers, client.Header(header))
		}
		line := d.out.AvailableBuffer()
		if d.asJSON {
			line = strconv.AppendInt(append(line, `{"leader_epoch":`...), int64(batch.LeaderEpoch()), 10)
			line = append(d.encoder.appendFields(append(line, ','), &record), '}')
		} else {
			line = appendRecordText(line, &record)
		}
		if _, err := d.out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return d.reader.Err()
}

func appendRecordText(dst []byte, record *client.Record) []byte {
	dst = fmt.Appendf(dst, "    offset=%d time=%s key=%s value=%s",
		record.Offset, record.Timestamp.UTC().Format(timestampLayout), quoteOrNull(record.Key), quoteOrNull(record.Value))
	for _, header := range record.Headers {
		dst = fmt.Appendf(dst, " header=%s:%s", quoteOrNull(header.Key), quoteOrNull(header.Value))
	}
	return dst
}

func quoteOrNull(field []byte) string {
	if field == nil {
		return "null"
	}
	return strconv.Quote(string(field))
}
