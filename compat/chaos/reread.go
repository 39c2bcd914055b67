//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/test/harness"
)

const rereadInterval = 2 * time.Second

// keepRereading reads old records again and again, since the other consumers stay at the end of the log.
func (l *load) keepRereading(ctx context.Context, _ string) error {
	for harness.Sleep(ctx, rereadInterval) == nil {
		if err := l.reread(ctx); err != nil {
			return err
		}
	}
	return nil
}

// reread holds the rule that a committed record is readable while one sound copy of it exists.
// No fault takes a last copy, so a new consumer must get all that was acknowledged before it began.
// The history then checks that it skipped nothing, and saw what every other client saw.
func (l *load) reread(ctx context.Context) error {
	acknowledged := make([]int64, len(l.Histories))
	for partition, history := range l.Histories {
		acknowledged[partition] = int64(history.Counts().Acknowledged)
	}
	name := fmt.Sprint("reread ", l.rereads.Add(1))
	if err := l.ReadUpTo(ctx, name, acknowledged); err != nil {
		return fmt.Errorf("committed records have a sound copy, and cannot be read: %w", err)
	}
	return nil
}

// awaitProgress waits until records sent from now on are acknowledged on every partition, and all can be read.
func (l *load) awaitProgress(ctx context.Context, when string) error {
	const freshRecords = 10
	goals := make([]int, len(l.Histories))
	for partition, history := range l.Histories {
		goals[partition] = history.Counts().Sent + freshRecords
	}
	err := l.Await(ctx, "writes "+when, func(context.Context) error {
		for partition, history := range l.Histories {
			if counts := history.Counts(); counts.Acknowledged < goals[partition] {
				return fmt.Errorf("partition %d has %+v, short of %d", partition, counts, goals[partition])
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.reread(ctx)
}
