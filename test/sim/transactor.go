package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/check"
)

// transactor is one program with a transactional id. It runs one transaction after
// another, and only pretends to read its input, as a member does.
type transactor struct {
	// client reaches the transactions' coordinator.
	*client
	*transactionalID
	holder *check.Holder
	// term is nil once the program has been fenced.
	term    *term
	timeout time.Duration
}

// transactionalID also names the group whose offsets its transactions commit.
type transactionalID struct {
	name string
	// old is the protocol from before KIP-890, in which transactions share an epoch.
	old bool
	// latest is the program that was started last. Any other is a zombie.
	latest *transactor
	// commits counts those that were acknowledged.
	commits int
}

// term is one epoch of a producer.
type term struct {
	codec.TransactionRef
	sequences map[*stream]int32
	// current is the transaction that was begun last.
	current *attempt
}

// attempt is one transaction.
type attempt struct {
	*check.Transaction
	*term
	name string
	// ending says that the first request to end it has left.
	ending bool
	// endsInService counts such requests that a broker has received and not answered.
	endsInService int
}

func (c *cluster) startTransactor(id *transactionalID) {
	p := &transactor{client: c.newClient(c.transactionLog), transactionalID: id, timeout: pick(c.world, time.Second, 3*time.Second, 6*time.Second)}
	id.latest = p
	c.transactors++
	p.after(c.upTo(time.Second), func() {
		for c.producing && (p.term != nil || id.latest == p) {
			if p.term == nil {
				p.take()
			} else {
				p.transact()
			}
			time.Sleep(c.upTo(pick(c.world, time.Millisecond, 600*time.Millisecond, 600*time.Millisecond)))
		}
		c.transactors--
	})
}

func (p *transactor) init(current *codec.Producer) bool {
	request := codec.InitTransactionsRequest{TransactionalID: p.name, TimeoutMillis: int32(p.timeout.Milliseconds()), Current: current}
	producer, _, err := exchange(p.client, blocking(func(at *instance) (codec.Producer, error) { return at.transactions.Init(at.life, request) }))
	if p.term = nil; err == nil {
		p.acknowledgements++
		p.begin(producer)
	}
	return err == nil
}

func (p *transactor) begin(producer codec.Producer) {
	p.term = &term{TransactionRef: codec.TransactionRef{TransactionalID: p.name, Producer: producer}, sequences: make(map[*stream]int32)}
}

func (p *transactor) take() {
	if granted := p.ledger.Taking(p.name); p.init(nil) {
		p.holder = granted()
	}
}

// renew aborts whatever is open and goes on in a new epoch, unless another program has the id.
func (p *transactor) renew() {
	if !p.init(new(p.term.Producer)) {
		p.count("transactions: producers fenced")
	}
}

func (p *transactor) transact() {
	p.serial++
	serial, name := p.serial, fmt.Sprint(p.name, "#", p.serial)
	t := &attempt{Transaction: p.holder.Begin(name), term: p.term, name: name}
	t.current = t
	stored := p.fill(t, serial)
	if stored && p.faulting && p.interrupted() {
		return
	}
	if stored && p.chance(0.75) {
		p.commit(t)
		return
	}
	// The old protocol cannot tell a write whose fate is unknown from one of the next transaction in its epoch.
	if p.abort(t); !stored && p.term == t.term {
		p.renew()
	}
}

// interrupted strikes between a transaction's writes and its end, and reports whether that leaves it open.
func (p *transactor) interrupted() bool {
	switch dice := p.random.IntN(40); {
	case dice == 0:
		p.count("transactions: outlasted their timeout")
		time.Sleep(p.timeout - 20*time.Millisecond + p.upTo(pick(p.world, 40*time.Millisecond, time.Second)))
	case dice == 1 && p.latest == p:
		p.count("transactions: left to a zombie")
		p.startTransactor(p.transactionalID)
		time.Sleep(p.upTo(1500 * time.Millisecond))
	case dice == 2:
		p.count("transactions: abandoned")
		p.term = nil
		time.Sleep(p.upTo(2 * p.timeout))
		return true
	case dice == 3:
		p.call(func(at *instance) func() {
			_, _ = at.transactions.Abort(at.life, codec.TransactionRequest{TransactionalID: p.name}) // The checks hold either way.
			return func() {}
		})
	}
	return false
}

func (p *transactor) commit(t *attempt) {
	t.Committing()
	if !p.old && p.faulting && p.chance(0.05) {
		// As a program does that loses patience: only one of the two may be granted.
		deliverCopies(p.client, p.ender(t, true), func(codec.Producer, error) {})
		time.Sleep(p.upTo(3 * time.Millisecond))
		p.abort(t)
		return
	}
	next, copies, err := exchange(p.client, p.ender(t, true))
	switch {
	case err == nil:
		t.Ended(true)
		p.commits++
		p.count("transactions: committed")
		p.goOn(t, next)
		return
	// What the Go client takes for certain. A fenced copy says nothing of the others.
	case errors.Is(err, errcode.InvalidTransactionState), errors.Is(err, errcode.FencedProducer) && copies == 1:
		t.Ended(false)
		p.count("transactions: commits refused")
	default:
		p.count("transactions: commits with no answer")
	}
	p.renew()
}

func (p *transactor) abort(t *attempt) {
	next, _, err := exchange(p.client, p.ender(t, false))
	if err != nil {
		p.renew()
		return
	}
	t.Ended(false)
	p.count("transactions: aborted")
	p.goOn(t, next)
}

// ender leaves out what the old protocol cannot tell apart: a request that arrives once the next transaction has begun.
func (p *transactor) ender(t *attempt, commit bool) service[codec.Producer] {
	t.ending = true
	request := codec.EndTransactionRequest{TransactionRef: t.TransactionRef, Commit: commit, KeepEpoch: p.old}
	return func(at *instance, reply func(codec.Producer, error)) {
		if t.current != t {
			return
		}
		t.endsInService++
		next, err := at.transactions.End(at.life, request)
		t.endsInService--
		reply(next, err)
	}
}

func (p *transactor) goOn(t *attempt, next codec.Producer) {
	if next != t.Producer {
		p.begin(next)
		return
	}
	for t.current = nil; t.endsInService > 0; {
		time.Sleep(10 * time.Millisecond)
	}
}

// fill writes to some partitions and perhaps to the group, all at once, and reports whether all is stored.
func (p *transactor) fill(t *attempt, serial int64) bool {
	first := pick(p.world, p.ledgered...)
	streams := slices.DeleteFunc(slices.Clone(p.ledgered), func(s *stream) bool { return s != first && p.chance(0.4) })
	consumes := p.chance(0.5) && p.readInput(t, serial)
	if p.old && !p.add(t, streams, consumes) {
		return false
	}
	if !p.old && p.faulting && p.chance(0.05) {
		p.writeAside(t)
	}
	var parts []func() bool
	for _, s := range streams {
		parts = append(parts, func() bool { return p.write(t, s) && (p.chance(0.7) || p.write(t, s)) })
	}
	if consumes {
		parts = append(parts, func() bool { return p.commitOffset(t, serial) })
	}
	done := make(chan bool, len(parts))
	for _, part := range parts {
		go func() { done <- part() }()
	}
	if p.faulting && p.chance(0.1) {
		// The abort races with the writes.
		time.Sleep(p.upTo(10 * time.Millisecond))
		return false
	}
	stored := true
	for range parts {
		stored = <-done && stored
	}
	return stored
}
