package session

import (
	"context"
	"sync"

	"github.com/echolog/echolog/codec"
)

// maxKnownProducers bounds one session's. A producer whose place is taken costs one more call.
const maxKnownProducers = 256

// A transactional batch has a producer id, and an ACL names a transactional id. Only the
// coordinator knows which belongs to which, so it is asked once, whatever the request claims.
type knownProducers struct {
	mutex            sync.Mutex
	transactionalIDs map[int64]string
	// lastClaimed is for the event loop alone.
	lastClaimed string
}

func (k *knownProducers) find(producerID int64) (transactionalID string, found bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	transactionalID, found = k.transactionalIDs[producerID]
	return transactionalID, found
}

func (k *knownProducers) add(producerID int64, transactionalID string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.transactionalIDs == nil {
		k.transactionalIDs = map[int64]string{}
	}
	for other := range k.transactionalIDs {
		if len(k.transactionalIDs) < maxKnownProducers {
			break
		}
		delete(k.transactionalIDs, other)
	}
	k.transactionalIDs[producerID] = transactionalID
}

// AuthorizeClaim is for the transactional id that a request of batches names. It is
// for the event loop, and allocates only if the id changes.
func (s *Session) AuthorizeClaim(transactionalID []byte) error {
	if !s.judged() {
		return nil
	}
	// No longer id is valid, and one more byte shows that.
	transactionalID = transactionalID[:min(len(transactionalID), maxClientIDBytes+1)]
	if s.producers.lastClaimed != string(transactionalID) {
		s.producers.lastClaimed = string(transactionalID)
	}
	return s.Authorize(codec.OpWrite, TransactionalID(s.producers.lastClaimed))
}

func (s *Session) checksProducers() bool { return s.RequiresAuth() && s.judged() }

// vouchesFor reports whether the caller is known to have the right to a producer's transactional id. It does not block.
func (s *Session) vouchesFor(producerID int64) bool {
	if !s.checksProducers() {
		return true
	}
	id, found := s.producers.find(producerID)
	return found && s.Allowed(codec.OpWrite, TransactionalID(id))
}

// authorizeProducer may ask the coordinator. With no participants, that changes nothing.
func (s *Session) authorizeProducer(producer codec.Producer) error {
	if !s.checksProducers() {
		return nil
	}
	id, found := s.producers.find(producer.ID)
	if !found {
		var err error
		if id, err = s.core.config.Transactions.IDOf(context.Background(), producer); err != nil {
			return err
		}
		s.producers.add(producer.ID, id)
	}
	return withoutName(s.Authorize(codec.OpWrite, TransactionalID(id)), "the transactional id of the batch's producer")
}
