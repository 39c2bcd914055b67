package group

import (
	"context"
	"time"

	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/server/shard"
)

// A groupShard serves one partition of the offsets topic for one leader epoch.
type groupShard = shard.Shard[*machine, rules.Reply]

// machine joins one loaded rules.Shard to its log.
type machine struct {
	coordinator *Coordinator
	state       *rules.Shard
	out         *shard.Outbox[rules.Reply]
	meter       meter
}

func (c *Coordinator) newMachine(out *shard.Outbox[rules.Reply]) *machine {
	state := rules.NewShard(rules.Config{SessionTimeout: c.config.SessionTimeout, HeartbeatInterval: c.config.HeartbeatInterval})
	return &machine{coordinator: c, state: state, out: out, meter: meter{logger: out.Logger}}
}

func (m *machine) Restore(record shard.Record, storedAt time.Time) error {
	return m.state.Restore(rules.Record(record), storedAt)
}

func (m *machine) Resume() { m.step(0, rules.Resume{}) }

func (m *machine) WakeAt() time.Time { return m.state.WakeAt() }

func (m *machine) Tick() {
	m.followTopics()
	m.step(0, rules.Tick{})
}

func (m *machine) followTopics() { m.step(0, m.coordinator.catalogs.current(m.coordinator.broker)) }

func (m *machine) step(ticket shard.Ticket, event rules.Event) {
	now := time.Now()
	effects := m.state.Step(now, rules.Ticket(ticket), event)
	m.meter.note(now, m.state.Usage())
	for _, write := range effects.Writes {
		records := make([]shard.Record, len(write))
		for i, record := range write {
			records[i] = shard.Record(record)
		}
		m.out.Write(records...)
	}
	for _, notice := range effects.Notices {
		m.out.After(m.out.Writes(), func() { m.coordinator.logNotice(notice) })
	}
	for _, reply := range effects.Replies {
		afterWrite := m.out.Writes()
		if reply.Prompt {
			afterWrite = 0
		}
		m.out.Answer(shard.Ticket(reply.Ticket), afterWrite, reply, reply.Err)
	}
}

// send returns the rules' reply to an event.
func send(ctx context.Context, s *groupShard, event rules.Event) (rules.Reply, error) {
	return s.Call(ctx, func(m *machine, ticket shard.Ticket) {
		m.followTopics()
		m.step(ticket, event)
	})
}

// query returns what read saw, once all of that is committed.
func query[T any](ctx context.Context, s *groupShard, read func(*rules.Shard) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var result T
	_, err = s.Call(ctx, func(m *machine, ticket shard.Ticket) {
		m.followTopics()
		var err error
		result, err = read(m.state)
		m.out.Answer(ticket, m.out.Writes(), rules.Reply{}, err)
	})
	if err != nil {
		return none, err
	}
	return result, nil
}
