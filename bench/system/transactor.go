package system

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/internal/perf"
)

// Transactor is the producer of NewSender, with a transactional id.
type Transactor struct {
	client *kgo.Client
	keys   *rand.PCG
}

// NewTransactor returns once the producer has its id. The number tells a topic's transactors apart.
func (t *KeyedTopic) NewTransactor(ctx context.Context, number int) (*Transactor, error) {
	client, err := t.connectProducer(kgo.TransactionalID(fmt.Sprintf("%s-%d", t.Name, number)), kgo.ConcurrentTransactionsBackoff(time.Millisecond))
	if err != nil {
		return nil, err
	}
	_, _, err = client.ProducerID(ctx)
	return &Transactor{client, rand.NewPCG(1, uint64(number))}, err
}

// Write begins a transaction, and returns once its records are acknowledged.
func (t *Transactor) Write(ctx context.Context, values [][]byte) error {
	if err := t.client.BeginTransaction(); err != nil {
		return err
	}
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Key: binary.BigEndian.AppendUint64(nil, t.keys.Uint64()), Value: value}
	}
	return t.client.ProduceSync(ctx, records...).FirstErr()
}

// Commit commits what Write wrote.
func (t *Transactor) Commit(ctx context.Context) error {
	return t.client.EndTransaction(ctx, kgo.TryCommit)
}

// Abort aborts what Write wrote.
func (t *Transactor) Abort(ctx context.Context) error {
	return t.client.EndTransaction(ctx, kgo.TryAbort)
}

// NewCommittedReceiver is NewReceiver from the start, with read_committed.
func (t *KeyedTopic) NewCommittedReceiver() (perf.Receiver, error) {
	client, err := t.connectConsumer(0, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	return delayedConsumer{client: client}, err
}
