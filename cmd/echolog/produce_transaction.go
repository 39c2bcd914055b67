package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

const (
	// signalLag is how long after the end of a pipe a signal still aborts. Ctrl-C also
	// kills the pipe's writer, and the end of its output can get here before the signal.
	signalLag = 50 * time.Millisecond
	// A command that has committed waits so long for readers to be able to see that.
	markerPatience     = 5 * time.Second
	markerPollInterval = 5 * time.Millisecond
)

var errNothingStored = errors.New("no line is stored")

// transactionOptions are the flags of produce --transaction.
type transactionOptions struct {
	enabled bool
	id      string
	timeout time.Duration
}

func addTransactionFlags(cmd *cobra.Command) *transactionOptions {
	o, flags := &transactionOptions{timeout: time.Minute}, cmd.Flags()
	flags.BoolVar(&o.enabled, "transaction", false, "store the whole input, or none of it")
	flags.StringVar(&o.id, "transactional-id", "", "with --transaction, first abort what an earlier run with this `ID` left open (default a new id)")
	flags.Var(durationFlag{&o.timeout}, "transaction-timeout", "with --transaction, how long the input may take from its first line")
	cmd.MarkFlagsMutuallyExclusive("transaction", "leader-epoch")
	return o
}

func (o *transactionOptions) check(cmd *cobra.Command, acks client.Acks) error {
	flags := cmd.Flags()
	switch {
	case !o.enabled && (flags.Changed("transactional-id") || flags.Changed("transaction-timeout")):
		return errors.New("--transactional-id and --transaction-timeout need --transaction")
	case o.enabled && acks != client.AcksAll:
		return errors.New("--transaction needs --acks all")
	case o.timeout < time.Millisecond:
		return errors.New("--transaction-timeout must be at least 1ms")
	case !flags.Changed("transactional-id"):
		o.id = "echolog-produce-" + rand.Text()
	}
	return nil
}

// sendAtomically is sendAll in one transaction.
func (s *lineSender) sendAtomically(brokers *client.Client, config client.ProducerConfig, options *transactionOptions, paths []string) error {
	ctx := s.cmd.Context()
	producer, err := brokers.NewTransactionalProducer(ctx, client.TransactionConfig{
		ProducerConfig: config, TransactionalID: options.id, TransactionTimeout: options.timeout,
	})
	if err != nil {
		return err
	}
	if s.transaction, err = producer.Begin(ctx); err != nil {
		return err
	}
	err = s.commitFiles(paths)
	s.meter.erase()
	switch {
	case err == nil:
		awaitMarkers(ctx, brokers, options.id)
		notef(s.cmd, "committed %v", s.meter)
		return nil
	case errors.Is(err, client.ErrCommitUnknown):
		return errors.Join(err, fmt.Errorf("every line is stored, or none; to see which, run: echolog transaction describe %q", options.id))
	}
	return s.abort(err, options.timeout)
}

// abort ends a transaction that failed, and explains the failure.
func (s *lineSender) abort(err error, timeout time.Duration) error {
	unconfirmed := s.transaction.Abort(s.sending)
	switch {
	case errors.Is(unconfirmed, client.ErrFenced):
		err, unconfirmed = unconfirmed, nil
	case errors.Is(err, context.Canceled):
		err = errSignalled
	case errors.Is(err, client.ErrTransactionTimeout):
		err = fmt.Errorf("%w; raise --transaction-timeout, or send less at a time", err)
	}
	if unconfirmed != nil {
		return errors.Join(err, errNothingStored, fmt.Errorf("the brokers did not confirm the abort, so readers may wait for up to %s", timeout))
	}
	return errors.Join(err, errNothingStored)
}

func (s *lineSender) commitFiles(paths []string) error {
	ctx := s.cmd.Context()
	// A transaction that failed in the background has cut the reading short, and Commit says why.
	if err := s.sendFiles(paths); err != nil && !errors.Is(err, errAbandoned) {
		return err
	}
	if s.readPipe {
		time.Sleep(signalLag)
	}
	if ctx.Err() != nil {
		return errSignalled
	}
	err := s.transaction.Commit(ctx)
	if errors.Is(err, client.ErrCommitUnknown) && ctx.Err() != nil {
		// The signal came too late to abort, so the user must learn the outcome.
		return s.transaction.Commit(s.sending)
	}
	return err
}

// awaitMarkers lets a consume that follows at once see the records. They are
// committed whether or not it succeeds.
func awaitMarkers(ctx context.Context, brokers *client.Client, id string) {
	ctx, cancel := context.WithTimeout(ctx, markerPatience)
	defer cancel()
	for {
		if status, err := brokers.DescribeTransaction(ctx, id); err != nil || !isEnding(status) {
			return
		}
		time.Sleep(markerPollInterval)
	}
}
