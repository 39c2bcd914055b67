package console

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/echolog/echolog/client"
)

const (
	// followTime ends the stream of a page that somebody forgot.
	followTime = 15 * time.Minute
	// followLookBack bounds the search for the records that come before the new ones.
	followLookBack = 2 * time.Second
	// followBytesPerEvent is how much is read for one event, unless a filter needs every record.
	followBytesPerEvent = 8 << 20
)

// follow emits the newest page, and then that page again whenever new records have changed it.
func (s *scan) follow(ctx context.Context) error {
	if _, err := s.fill(ctx, followLookBack); err != nil {
		return err
	}
	if err := s.subscribe(ctx); err != nil {
		return err
	}
	newest := s.best.rows()
	next := event{Records: newest, Following: true, Offline: len(s.offline)}
	s.read, s.readBytes = 0, 0
	for began := time.Now(); time.Since(began) < followTime; {
		if err := s.emit(next); err != nil {
			return err
		}
		fresh, err := s.gather(ctx)
		if err == nil {
			next.Behind, err = s.keepUp(ctx)
		}
		if err != nil {
			return err
		}
		if next.Records, next.Read, next.ReadBytes = nil, s.read, s.readBytes; len(fresh) > 0 {
			newest = slices.Concat(fresh, newest)[:min(len(fresh)+len(newest), maxRows)]
			next.Records = newest
		}
	}
	next.Following, next.End = false, "time"
	return s.emit(next)
}

// subscribe goes on from the ends that the first page saw, so no record falls between the two.
func (s *scan) subscribe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	if s.query.Partition == nil {
		// This is for partitions that are added later. An offset needs no leader's answer.
		if err := s.consumer.Subscribe(ctx, s.query.Topic, client.AtOffset(0)); err != nil {
			return err
		}
	}
	for _, index := range s.offline {
		s.consumer.Unassign(s.named(index))
	}
	ends := make(map[client.TopicPartition]client.Position, len(s.spans))
	for index, span := range s.spans {
		ends[s.named(index)] = client.AtOffset(span.end)
	}
	return s.consumer.Assign(ctx, ends)
}

// gather reads for eventInterval, and returns the newest records that pass, newest first.
func (s *scan) gather(ctx context.Context) ([]recordRow, error) {
	tick, cancel := context.WithTimeout(ctx, eventInterval)
	defer cancel()
	fresh := best{backwards: true}
	for enoughBytes := s.readBytes + followBytesPerEvent; s.readBytes < enoughBytes || !s.filter.passesAll(); {
		records, err := s.consumer.Poll(tick, 0)
		if err != nil && (ctx.Err() != nil || !errors.Is(err, tick.Err())) {
			return nil, err
		} else if err != nil {
			break
		}
		for i := range records {
			if s.count(&records[i]); s.filter.passes(&records[i]) {
				fresh.add(newRecordRow(&records[i], rowBytes))
			}
		}
	}
	<-tick.Done()
	return fresh.rows(), nil
}

// keepUp returns how far a search is behind. Without a filter it skips that far, since
// the page could show only the newest records anyway.
func (s *scan) keepUp(ctx context.Context) (behind exact, err error) {
	positions := map[client.TopicPartition]client.Position{}
	for partition, at := range s.consumer.Assignment() {
		if left := at.HighWatermark - at.Offset; left > maxRows {
			behind.add(left)
			positions[partition] = client.Last(maxRows)
		}
	}
	if behind == 0 || !s.filter.passesAll() {
		return behind, nil
	}
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	return 0, s.consumer.Assign(ctx, positions)
}
