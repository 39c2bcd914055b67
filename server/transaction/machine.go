package transaction

import (
	"cmp"
	"context"
	"time"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction/rules"
)

type transactionShard = shard.Shard[*machine, rules.Reply]

// machine joins one loaded rules.Shard to its log and to the senders of its markers.
// Each record is one write, so both have the same numbers.
type machine struct {
	coordinator *Coordinator
	state       *rules.Shard
	out         *shard.Outbox[rules.Reply]
}

func (c *Coordinator) newMachine(out *shard.Outbox[rules.Reply]) *machine {
	return &machine{coordinator: c, state: rules.NewShard(c.config.MaxTimeout), out: out}
}

func (m *machine) Restore(record shard.Record, _ time.Time) error {
	return m.state.Restore(rules.Record(record))
}

func (m *machine) Resume()           { m.step(0, rules.Resume{}) }
func (m *machine) Tick()             { m.step(0, rules.Tick{}) }
func (m *machine) WakeAt() time.Time { return m.state.WakeAt() }

func (m *machine) step(ticket shard.Ticket, event rules.Event) {
	effects := m.state.Step(time.Now(), rules.Ticket(ticket), event)
	for _, record := range effects.Records {
		m.out.Write(shard.Record(record))
	}
	for _, delivery := range effects.Deliveries {
		m.out.After(delivery.AfterRecord, func() {
			m.out.Go(func(ctx context.Context) { m.deliver(ctx, delivery) })
		})
	}
	for _, decision := range effects.Decisions {
		m.out.After(decision.AfterRecord, func() { m.note(decision) })
	}
	for _, reply := range effects.Replies {
		m.out.Answer(shard.Ticket(reply.Ticket), reply.AfterRecord, reply, reply.Err)
	}
}

func (m *machine) note(decision rules.Decision) {
	m.coordinator.counts.ended[decision.Cause].Add(1)
	if decision.Cause == rules.ByTimeout || decision.Cause == rules.ByOperator {
		m.out.Logger.Info("aborted a transaction", "transactional_id", decision.TransactionalID, "cause", decision.Cause.String())
	}
}

// send returns the rules' reply to an event, if the key's shard runs here.
func (c *Coordinator) send(ctx context.Context, key shard.Key, event rules.Event) (rules.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, shard.RequestTimeout)
	defer cancel()
	s, err := c.shards.Of(ctx, key)
	if err != nil {
		return rules.Reply{}, err
	}
	if err := s.CheckReplicas(); err != nil {
		return rules.Reply{}, err
	}
	reply, err := s.Call(ctx, func(m *machine, ticket shard.Ticket) { m.step(ticket, event) })
	if reply.Err != nil && !errcode.Of(reply.Err).Retriable() {
		// A refusal writes nothing, so nothing has shown that it comes from the latest state.
		err = cmp.Or(c.confirmRole(ctx, key, s), err)
	}
	return reply, err
}

// confirmRole fails unless s is still the coordinator. A lease is not enough: a broker
// can be evicted while it holds one, and its successor may have decided more.
func (c *Coordinator) confirmRole(ctx context.Context, key shard.Key, s *transactionShard) error {
	if err := c.broker.SyncView(ctx); err != nil {
		return errcode.Errorf(errcode.CoordinatorNotAvailable, "this broker cannot tell whether it is the coordinator: %v", err)
	}
	if now, err := c.shards.Of(ctx, key); now != s {
		return cmp.Or[error](err, errcode.Errorf(errcode.CoordinatorLoading, "the coordinator has just been elected again; try again"))
	}
	_, err := s.Call(ctx, func(m *machine, ticket shard.Ticket) { m.out.Answer(ticket, 0, rules.Reply{}, nil) })
	return err
}

// query returns what read saw, once all of that is committed.
func query[T any](ctx context.Context, s *transactionShard, read func(*rules.Shard) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, shard.RequestTimeout)
	defer cancel()
	var result T
	_, err = s.Call(ctx, func(m *machine, ticket shard.Ticket) {
		var err error
		result, err = read(m.state)
		m.out.Answer(ticket, m.out.Writes(), rules.Reply{}, err)
	})
	if err != nil {
		return none, err
	}
	return result, nil
}
