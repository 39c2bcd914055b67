package replica

import (
	"fmt"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Scrub reads the whole log from the disk, and has any damage mended. A leader then
// compares its committed records with each follower's. pace comes with each read,
// and ends the scrub if it fails. It is for one caller at a time.
func (p *Partition) Scrub(ask AskRange, pace func(sizeBytes int) error) error {
	p.mu.Lock()
	usable := p.log != nil && !p.closed && !p.hung() && p.fault() == nil
	p.mu.Unlock()
	if !usable || p.log.Bytes() == 0 {
		return nil
	}
	err := p.log.Scrub(pace)
	p.lockAndNoteDamage()

	p.mu.Lock()
	leader, closed, assignment := p.leader, p.closed, p.assignment
	var committed codec.Checkpoint
	if leader != nil {
		committed = leader.Committed()
	}
	p.mu.Unlock()
	if err != nil && !closed {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	for _, broker := range assignment.State.Replicas {
		if leader != nil && broker != assignment.Self.ID {
			p.compareWith(broker, committed.Offset, ask, pace)
		}
	}
	return nil
}

// Unreadable is closed while the log hangs, and once it is closed. A Scrub may then not return.
func (p *Partition) Unreadable() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hang.reads.closed
}

func (p *Partition) lockAndNoteDamage() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteDamage()
}

// compareWith leaves what it knew of a follower that does not answer.
func (p *Partition) compareWith(broker int32, committedOffset int64, ask AskRange, pace func(int) error) {
	offset, err := p.log.Compare(committedOffset, func(query codec.RangeQuery) (codec.RangeCopy, error) {
		query.Partition = p.id
		return ask(broker, query)
	}, pace)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch _, known := p.repair.differences[broker]; {
	case err != nil:
		p.logger().Debug("cannot compare the log with a follower's", "follower", broker, "error", err)
	case offset == codec.NoOffset:
		delete(p.repair.differences, broker)
	default:
		if p.repair.differences == nil {
			p.repair.differences = map[int32]int64{}
		}
		if p.repair.differences[broker] = offset; !known {
			p.logger().Error(p.describeDifference(broker))
		}
	}
}

func (p *Partition) describeDifference(broker int32) string {
	return fmt.Sprintf(`replicas differ: brokers %d and %d have different records at the committed offset %d; see which is right with "echolog log dump", then stop the other and move its directory for this partition away`,
		p.assignment.Self.ID, broker, p.repair.differences[broker])
}

// warnings says what a leader knows to be wrong with the partition's records.
func (p *Partition) warnings() (warnings []string) {
	if holes := p.repair.logged; len(holes) > 0 {
		warnings = append(warnings, fmt.Sprintf("%v; %s", holes[0], p.remedy()))
	}
	for _, broker := range slices.Sorted(maps.Keys(p.repair.differences)) {
		warnings = append(warnings, p.describeDifference(broker))
	}
	return warnings
}
