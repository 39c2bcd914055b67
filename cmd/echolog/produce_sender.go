package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

// lineSender turns lines into records, and knows up to which line they are stored.
type lineSender struct {
	produceOptions
	cmd      *cobra.Command
	producer *client.Producer
	topic    string
	acks     client.Acks
	// transaction, if set, takes the records, and producer only knows the topic's limits.
	transaction *client.Transaction
	// sending outlives a signal, so that the lines already read are flushed.
	sending context.Context

	commonHeaders []client.Header
	decoder       recordDecoder
	keys          keyFinder
	record        client.Record
	separated     separatorCount
	notedText     bool
	// readAt is the timestamp of all lines that one read brought.
	readAt time.Time
	folded bool
	// readPipe says that some input was not a regular file.
	readPipe bool

	origins origins
	meter   *meter
}

func newLineSender(cmd *cobra.Command, producer *client.Producer, topic string, options produceOptions, acks client.Acks) *lineSender {
	s := &lineSender{
		produceOptions: options, cmd: cmd, producer: producer, topic: topic, acks: acks,
		sending: context.WithoutCancel(cmd.Context()), meter: newMeter(cmd, false), keys: keyFinder{path: options.keyField},
	}
	for _, header := range options.headers {
		s.commonHeaders = append(s.commonHeaders, client.Header{Key: []byte(header.key), Value: []byte(header.value)})
	}
	return s
}

func (s *lineSender) sendFiles(paths []string) (stopped error) {
	for i := 0; i < len(paths) && stopped == nil; i++ {
		stopped = s.sendFile(paths[i], i == len(paths)-1)
	}
	s.reportSeparators()
	return stopped
}

func (s *lineSender) sendAll(paths []string) error {
	stopped := s.sendFiles(paths)
	// The lines before a bad one are stored too. If they fail, that came first.
	if err := s.producer.Flush(s.sending); err != nil {
		stopped = err
	}
	s.meter.erase()
	if stopped != nil {
		return errors.Join(stopped, errors.New(s.describeStored()))
	}
	if s.acks == client.AcksNone {
		notef(s.cmd, "sent, without acknowledgement, %v", s.meter)
	} else {
		notef(s.cmd, "stored %v", s.meter)
	}
	return nil
}

func (s *lineSender) describeStored() string {
	stored := s.producer.Stored()
	var text string
	switch {
	case s.acks == client.AcksNone:
		return "with --acks 0, no line is known to be stored"
	case stored == 0:
		text = "no line is acknowledged as stored"
	default:
		text = fmt.Sprintf("everything up to and including %v is stored", s.origins.find(stored-1))
	}
	if unsure := s.meter.records - stored; unsure > 0 {
		text += fmt.Sprintf("; %s sent without an acknowledgement may or may not be", formatCount(unsure, "record"))
	}
	return text
}

func (s *lineSender) sendFile(path string, isLast bool) error {
	file, at := os.Stdin, origin{source: "stdin"}
	if path != stdinPath {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
		at.source = path
	} else if isTerminal(file) {
		s.meter.showProgress = false
		notef(s.cmd, "type one record per line, and end with Ctrl-D")
	}
	s.readPipe = s.readPipe || !isRegular(file)
	failed := s.producer.Failed()
	if s.transaction != nil {
		failed = s.transaction.Failed()
	}
	lines := lineReader{
		source:       interruptibleReader{source: file, signalled: s.cmd.Context().Done(), abandoned: failed},
		maxLineBytes: s.maxLineBytes(),
		afterRead:    s.afterRead,
	}
	for {
		at.line++
		line, err := lines.next()
		if err == nil && at.line == 1 {
			err = s.checkFirstLine(line, at, lines.err != nil)
		}
		if err == nil {
			err = s.sendLine(line, at)
		}
		switch {
		case err == nil:
		case err == io.EOF: //nolint:errorlint // A lost connection wraps io.EOF, and is not the end of the input.
			return nil
		case errors.Is(err, errSignalled) && isLast && lines.unreadBytes() == 0 && !isRegular(file) && s.transaction == nil:
			return nil // A signal between two lines is how an endless stream ends.
		case errors.Is(err, errLineTooLong):
			return fmt.Errorf("%v: %w: the line is longer than %d bytes; split it, or raise the topic's max-batch-bytes", at, client.ErrTooLarge, lines.maxLineBytes)
		default:
			return fmt.Errorf("%v: %w", at, err)
		}
	}
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (s *lineSender) maxLineBytes() int {
	if s.asJSON {
		return maxJSONBytes(s.producer.MaxRecordBytes())
	}
	if s.asText || s.keyField != "" {
		return s.producer.MaxRecordBytes() + len(s.separator) + len(byteOrderMark+"\r")
	}
	return s.producer.MaxRecordBytes() + len(s.separator)
}

func (s *lineSender) afterRead() {
	s.readAt = time.Now()
	s.origins.forgetBefore(s.producer.Stored() - 1)
	s.meter.tick()
}

func (s *lineSender) sendLine(line []byte, at origin) error {
	isJSON := s.asJSON || s.keyField != ""
	if isJSON {
		line = trimJSONLine(line)
	} else if s.asText {
		line = trimTextLine(line)
	}
	if (isJSON || s.asText) && len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	record := &s.record
	partition, err := s.fillRecord(line)
	if err != nil {
		return err
	}
	switch {
	case s.transaction != nil && partition == allPartitions:
		err = s.transaction.Send(s.cmd.Context(), s.topic, record, nil)
	case s.transaction != nil:
		err = s.transaction.SendTo(s.cmd.Context(), s.topic, partition, record, nil)
	case partition == allPartitions:
		err = s.producer.Send(s.sending, record, nil)
	default:
		err = s.producer.SendTo(s.sending, partition, record, nil)
	}
	if err != nil {
		return err
	}
	if s.transaction == nil {
		s.origins.note(s.meter.records, at)
	}
	s.meter.add(record.Key, record.Value)
	return nil
}

// fillRecord makes s.record of a line, and returns its partition.
func (s *lineSender) fillRecord(line []byte) (partition int32, err error) {
	record, partition := &s.record, s.partition
	if s.asJSON {
		partition, err = s.decode(line)
	} else {
		record.Key, record.Value, record.Headers, record.Timestamp = nil, line, s.commonHeaders, s.readAt
	}
	switch {
	case err != nil:
	case s.separator != nil:
		record.Key, record.Value = s.splitKey(line)
	case s.keyField != "" && record.Value != nil: // A tombstone keeps its key.
		record.Key, err = s.keys.find(record.Value)
	}
	return partition, err
}

// decode fills s.record from a JSON line, and returns its partition.
func (s *lineSender) decode(line []byte) (int32, error) {
	decoded, err := s.decoder.decode(line, s.readAt)
	if err != nil {
		return 0, err
	}
	decoded.Headers = append(decoded.Headers, s.commonHeaders...)
	s.record = decoded.Record

	count := s.producer.Partitions()
	switch {
	case s.partition != allPartitions || s.repartition:
		return s.partition, nil
	case decoded.Partition < count:
		return decoded.Partition, nil
	case !decoded.namesTopic:
		return 0, checkPartition(s.topic, decoded.Partition, count)
	}
	// A copy into a narrower topic keeps the order of each source partition.
	if !s.folded {
		s.folded = true
		s.meter.erase()
		notef(s.cmd, "topic %s has no partition %d: such records go to their partition modulo %d; --repartition places them by key", s.topic, decoded.Partition, count)
	}
	return decoded.Partition % count, nil
}
