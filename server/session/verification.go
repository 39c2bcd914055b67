package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/transaction/rules"
)

// maxVerifications bounds the calls to coordinators that one session has under way.
const maxVerifications = 4

// A batch may open a transaction in a partition only on its coordinator's word, or nobody
// would ever end that transaction. It waits for the word in its session's queue, as a
// compressed batch does, which keeps its partition's order and bounds what waits.
type verifier struct {
	// gathering holds new calls back.
	gathering atomic.Bool
	// waiting is len(unsent).
	waiting atomic.Int32

	mutex   sync.Mutex
	unsent  []*verification
	running int
}

// A verification is one call to a coordinator, for all the batches that came before it was sent.
type verification struct {
	request codec.EnlistRequest
	// done is closed once number and err are set.
	done   chan struct{}
	number int64
	err    error
}

// GatherBatches and VerifyBatches go around the calls of Produce for one request, so that
// its partitions join their transaction in one write. They are for the event loop.
func (s *Session) GatherBatches() { s.verifier.gathering.Store(true) }

// VerifyBatches must follow GatherBatches.
func (s *Session) VerifyBatches() {
	if s.verifier.gathering.Store(false); s.verifier.waiting.Load() > 0 {
		s.startVerifying()
	}
}

// needsVerification leaves what is wrong with a batch or its address for the broker to say.
func (s *Session) needsVerification(request *codec.ProduceRequest) bool {
	batch := codec.Batch(request.Batch)
	if request.Mirror != nil || len(batch) < codec.BatchHeaderBytes || !batch.IsTransactional() || batch.ProducerID() < 0 {
		return false
	}
	b := s.core.config.Broker
	return !s.vouchesFor(batch.ProducerID()) || b.Cluster().Partitions[request.Partition] != nil && !b.InTransaction(request.Partition, producerOf(batch))
}

func producerOf(batch codec.Batch) codec.Producer {
	return codec.Producer{ID: batch.ProducerID(), Epoch: batch.ProducerEpoch()}
}

// verify returns the call that will cover a batch.
func (s *Session) verify(request *codec.ProduceRequest) *verification {
	call := s.verifier.join(producerOf(request.Batch), request.Enlists, codec.Participant{Partition: request.Partition})
	if !s.verifier.gathering.Load() {
		s.startVerifying()
	}
	return call
}

func (v *verifier) join(producer codec.Producer, add bool, partition codec.Participant) *verification {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	at := slices.IndexFunc(v.unsent, func(call *verification) bool {
		return call.request.Producer == producer && call.request.Add == add && len(call.request.Participants) < rules.MaxPartitions
	})
	if at < 0 {
		at = len(v.unsent)
		v.unsent = append(v.unsent, &verification{request: codec.EnlistRequest{TransactionRef: codec.TransactionRef{Producer: producer}, Add: add}, done: make(chan struct{})})
		v.waiting.Add(1)
	}
	call := v.unsent[at]
	call.request.Participants = append(call.request.Participants, partition)
	return call
}

func (s *Session) startVerifying() {
	v := &s.verifier
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for range min(len(v.unsent), maxVerifications-v.running) {
		v.running++
		s.Go(func() {
			for call := v.next(); call != nil; call = v.next() {
				s.ask(call)
			}
		})
	}
}

func (v *verifier) next() *verification {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if len(v.unsent) == 0 {
		v.running--
		return nil
	}
	call := v.unsent[0]
	v.unsent = slices.Delete(v.unsent, 0, 1)
	v.waiting.Add(-1)
	return call
}

// ask outlasts the connection, as the batches do.
func (s *Session) ask(call *verification) {
	defer close(call.done)
	defer s.Survive()
	call.err = errPanicked
	var number int64
	err := s.authorizeProducer(call.request.Producer)
	if err == nil {
		number, err = s.core.config.Transactions.Enlist(context.Background(), call.request)
	}
	if errors.Is(err, errcode.CoordinatorNotAvailable) {
		// Producers retry on this code, and would look for a coordinator on the other.
		err = withCode(errcode.NotEnoughReplicas, err)
	}
	call.number, call.err = number, asParticipant(err)
}

// asParticipant gives a coordinator's refusal the code that a partition or a group has for it.
func asParticipant(err error) error {
	if errors.Is(err, errcode.FencedProducer) {
		return withCode(errcode.StaleProducerEpoch, err)
	}
	return err
}

func withCode(code errcode.Code, err error) error {
	return errcode.Errorf(code, "%s", errcode.AsError(err).Message)
}
