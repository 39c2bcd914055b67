package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	transactionsShape = "franz-go, transactions of %d records of 1 KiB with random keys, back to back. Partitions: %d. Producers: %d. " +
		"Latency is from the call of commit until a read_committed consumer has the whole transaction"
	commitToRead = "commit to read"

	transactionRecords    = 4
	transactionPartitions = 8
	// mostTransactors all take part in each warm-up, since one alone calls too little for a JVM to compile it.
	mostTransactors = 16
)

func transactions(producers int, systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) error {
		load, err := openTransactions(ctx, t)
		if err != nil {
			return err
		}
		if err := t.warm(ctx, func(duration time.Duration) error { return load.run(ctx, mostTransactors, duration, perf.NewMeter()) }); err != nil {
			return err
		}
		result, err := t.timed(ctx, commitToRead, func(meter *perf.Meter) error { return load.run(ctx, producers, t.duration, meter) })
		if err != nil {
			return err
		}
		t.record(commitToRead, report.TransactionRate, result.RecordsPerSecond/transactionRecords)
		_, err = load.topic.Stored(ctx) // Every replica must still be in sync.
		return err
	}
	return &workload{
		name: fmt.Sprintf("transactions-%d", producers), shape: fmt.Sprintf(transactionsShape, transactionRecords, transactionPartitions, producers),
		systems: systems, sustained: true, short: true, run: run,
	}
}

// transactionLoad is a topic, its producers and its consumer.
type transactionLoad struct {
	topic     *system.KeyedTopic
	producers []*system.Transactor
	receiver  perf.Receiver
	pool      *perf.Pool
	numbered  atomic.Int64
}

// openTransactions has each producer abort a transaction, which the consumer must then pass over.
func openTransactions(ctx context.Context, t *trial) (load *transactionLoad, err error) {
	load = &transactionLoad{pool: perf.RandomPool(kibibyte), producers: make([]*system.Transactor, mostTransactors)}
	if load.topic, err = t.server.CreateKeyed(ctx, transactionPartitions, retentionFor(transactionPartitions, t.server.Replicas)); err != nil {
		return nil, err
	}
	for i := range load.producers {
		if load.producers[i], err = load.topic.NewTransactor(ctx, i); err != nil {
			return nil, err
		}
		_, values := load.next()
		if err := load.producers[i].Write(ctx, values); err != nil {
			return nil, err
		}
		if err := load.producers[i].Abort(ctx); err != nil {
			return nil, err
		}
	}
	if load.receiver, err = load.topic.NewCommittedReceiver(); err != nil {
		return nil, err
	}
	return load, t.server.Settle(ctx)
}

// next returns a new transaction's number and its values, each of which starts with that number.
func (l *transactionLoad) next() (number uint64, values [][]byte) {
	taken := l.numbered.Add(1)
	for i := range int64(transactionRecords) {
		random, _ := l.pool.Take(taken*transactionRecords+i, 1, kibibyte)
		values = append(values, slices.Clone(random[0]))
		binary.BigEndian.PutUint64(values[i], uint64(taken))
	}
	return uint64(taken), values
}

// run commits for a time, and returns once the consumer has read all of it.
func (l *transactionLoad) run(ctx context.Context, producers int, duration time.Duration, meter *perf.Meter) error {
	book := &commitBook{meter: meter, unread: make(map[uint64]*commit)}
	receive := func(ctx context.Context) error { return l.receiver.Receive(ctx, book.read) }
	err := beside(ctx, receive, func() error {
		group, groupCtx := errgroup.WithContext(ctx)
		end := time.Now().Add(duration)
		for _, producer := range l.producers[:producers] {
			group.Go(func() error { return l.commitUntil(groupCtx, producer, end, book) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
		defer cancel()
		return system.Await(ctx, time.Millisecond, book.allRead)
	})
	return errors.Join(err, book.fault)
}

func (l *transactionLoad) commitUntil(ctx context.Context, producer *system.Transactor, end time.Time, book *commitBook) error {
	for more := true; more; more = time.Now().Before(end) {
		number, values := l.next()
		if err := producer.Write(ctx, values); err != nil {
			return err
		}
		book.committing(number, values)
		if err := producer.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// commitBook meters each transaction from the call of commit to the read of its last record.
type commitBook struct {
	meter *perf.Meter

	mutex  sync.Mutex
	unread map[uint64]*commit
	// fault is the first read that should not have been.
	fault error
}

type commit struct {
	called     time.Time
	sent, read perf.Tally
}

func (b *commitBook) committing(number uint64, values [][]byte) {
	c := new(commit)
	for _, value := range values {
		c.sent.Count(value)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	c.called, b.unread[number] = time.Now(), c
}

func (b *commitBook) read(value []byte) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.fault == nil {
		b.fault = b.count(value)
	}
}

func (b *commitBook) count(value []byte) error {
	if len(value) != kibibyte {
		return fmt.Errorf("the consumer read a value of %d bytes, which nobody wrote", len(value))
	}
	number := binary.BigEndian.Uint64(value)
	c := b.unread[number]
	if c == nil {
		return fmt.Errorf("the consumer read from transaction %d, which is open, aborted or already read", number)
	}
	if c.read.Count(value); c.read.Records < c.sent.Records {
		return nil
	}
	if c.read != c.sent {
		return fmt.Errorf("transaction %d was written as %+v, and read as %+v", number, c.sent, c.read)
	}
	delete(b.unread, number)
	b.meter.Observe(time.Since(c.called), 0, 1)
	b.meter.Count(c.read)
	return nil
}

// allRead also passes after a fault, since nothing is counted from then on.
func (b *commitBook) allRead() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.fault == nil && len(b.unread) > 0 {
		return fmt.Errorf("%d committed transactions have not been read", len(b.unread))
	}
	return nil
}
