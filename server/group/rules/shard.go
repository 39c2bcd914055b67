// Package rules decides what happens to the consumer groups of one partition
// of the offsets topic. It has no clock, I/O or randomness: equal events give
// equal effects. It is not a public API.
//
// A step changes the state at once, and returns the records that make the
// change durable. The driver keeps two promises in return:
//
//   - It sends no reply, unless Prompt, and shows no query's result, before
//     all writes returned so far are committed, in their order.
//   - A write that fails may yet commit. So after any failure it throws the
//     Shard away, and restores a new one once the log's tail is committed.
package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// Config has the times of the consumer protocol. A classic member brings its own.
type Config struct {
	SessionTimeout, HeartbeatInterval time.Duration
}

// Shard is the groups of one partition of the offsets topic.
type Shard struct {
	config  Config
	catalog *Catalog
	groups  map[string]*group
	// bytes is what all members, invitations and offsets are taken to cost.
	bytes int
	// wakeAt is at or before every deadline, and zero if there is none.
	wakeAt time.Time
	// ended is by producer id.
	ended          map[int64]ending
	sweepEndingsAt time.Time

	// now and effects belong to the step in progress.
	now     time.Time
	effects Effects
}

// NewShard returns a Shard with no groups.
func NewShard(config Config) *Shard {
	return &Shard{config: config, catalog: NewCatalog(nil), groups: make(map[string]*group), ended: make(map[int64]ending)}
}

// Step applies one event. Each ticket is answered exactly once: a Join or Sync
// perhaps by a later step, the others at once. The Shard keeps the event's slices.
func (s *Shard) Step(now time.Time, ticket Ticket, event Event) Effects {
	s.now, s.effects = now, Effects{}
	event.apply(s, ticket)
	return s.effects
}

// WakeAt is when the next Tick is due, and zero if none is.
func (s *Shard) WakeAt() time.Time { return s.wakeAt }

// Usage is how much a Shard holds, of MaxGroups and of MaxShardBytes.
type Usage struct{ Groups, Bytes int }

// Usage returns what the Shard holds now.
func (s *Shard) Usage() Usage { return Usage{len(s.groups), s.bytes} }

// DescribeConsumers returns a group of the consumer protocol, with its members.
func (s *Shard) DescribeConsumers(name string) (codec.ConsumerGroupDescription, error) {
	g := s.findOrDraft(name)
	if g.consumers == nil {
		return codec.ConsumerGroupDescription{}, g.errNoConsumerGroup()
	}
	return g.consumers.describe(), nil
}

// Describe returns a group with its members.
func (s *Shard) Describe(name string) (codec.GroupDescription, error) {
	g := s.groups[name]
	if g == nil {
		return codec.GroupDescription{}, errUnknownGroup(name)
	}
	description := g.summary()
	description.Members = g.describeMembers()
	return description, nil
}

// List returns all groups by name, without their members.
func (s *Shard) List() []codec.GroupDescription {
	list := make([]codec.GroupDescription, 0, len(s.groups))
	for _, g := range s.groupsByName() {
		list = append(list, g.summary())
	}
	return list
}

func (e Delete) apply(s *Shard, ticket Ticket) {
	g := s.groups[e.Group]
	switch {
	case g == nil:
		s.reply(Reply{Ticket: ticket, Err: errUnknownGroup(e.Group)})
	case g.size() > 0:
		s.reply(Reply{Ticket: ticket, Err: g.errNotEmpty()})
	default:
		g.delete()
		s.reply(Reply{Ticket: ticket})
	}
}

func (Resume) apply(s *Shard, _ Ticket) {
	for _, g := range s.groupsByName() {
		g.resume()
	}
	s.planEndingsSweep()
}

func (Tick) apply(s *Shard, _ Ticket) {
	if !s.due(s.wakeAt) {
		return
	}
	s.wakeAt = time.Time{}
	for _, g := range s.groupsByName() {
		g.expire()
	}
	s.sweepEndings()
}

func (s *Shard) groupsByName() []*group {
	groups := make([]*group, 0, len(s.groups))
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		groups = append(groups, s.groups[name])
	}
	return groups
}

// findOrDraft returns the named group, or an empty one that is not yet part of
// the Shard, so that a request which is refused leaves nothing behind.
func (s *Shard) findOrDraft(name string) *group {
	if g := s.groups[name]; g != nil {
		return g
	}
	return &group{shard: s, name: name}
}

// admit makes g part of the Shard, if there is room for it and for addedBytes.
func (s *Shard) admit(g *group, addedBytes int) error {
	if addedBytes > 0 && s.bytes+addedBytes > MaxShardBytes {
		return errcode.Errorf(errcode.GroupFull, "the groups that share a coordinator partition with %q have reached %d bytes of state; delete unused groups", g.name, MaxShardBytes)
	}
	if s.groups[g.name] != nil {
		return nil
	}
	if err := naming.CheckGroup(g.name); err != nil {
		return err
	}
	if len(s.groups) >= MaxGroups {
		return errcode.Errorf(errcode.GroupFull, "the coordinator partition of %q already has %d groups; delete unused ones", g.name, MaxGroups)
	}
	s.groups[g.name] = g
	g.deadline = s.after(emptyGroupTime)
	return nil
}

// after returns a deadline, and sees to it that a Tick will be due by then.
func (s *Shard) after(timeout time.Duration) time.Time {
	deadline := s.now.Add(timeout)
	s.watch(deadline)
	return deadline
}

func (s *Shard) watch(deadline time.Time) {
	if !deadline.IsZero() && (s.wakeAt.IsZero() || deadline.Before(s.wakeAt)) {
		s.wakeAt = deadline
	}
}

func (s *Shard) due(deadline time.Time) bool {
	return !deadline.IsZero() && !s.now.Before(deadline)
}

func (s *Shard) reply(r Reply) {
	if r.Ticket != 0 {
		s.effects.Replies = append(s.effects.Replies, r)
	}
}

func (s *Shard) write(records ...Record) {
	if len(records) > 0 {
		s.effects.Writes = append(s.effects.Writes, records)
	}
}

// writeAsOne makes one Write of all that is written until the function that it returns is called.
func (s *Shard) writeAsOne() (finish func()) {
	first := len(s.effects.Writes)
	return func() {
		if writes := s.effects.Writes; len(writes) > first+1 {
			s.effects.Writes = slices.Replace(writes, first, len(writes), slices.Concat(writes[first:]...))
		}
	}
}

func errUnknownGroup(name string) error {
	return errcode.Errorf(errcode.UnknownGroup, "group %.64q has no members and no committed offsets", name)
}
