package kafka

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A producer's sequence goes on when its topic is deleted and created again. Kafka takes
// any sequence from a producer that it does not know, and so stores a second batch
// first if the first was refused or is late. UNKNOWN_PRODUCER_ID keeps the order, but
// librdkafka and KafkaJS give up at it.
//
// So such a batch gets an error that all clients retry. A client retries from its oldest
// batch that has no ack. When the sequence on this connection goes back, that batch
// therefore overtakes none, and the partition may begin with it.
var errSendAgain = errcode.Errorf(errcode.NotLeader, "the partition does not know this producer yet; send again, from the oldest batch without an ack")

// maxResumptions bounds one connection's. A producer whose place is taken is refused once more.
const maxResumptions = 1024

// resumptions has the producers of one connection that were told errSendAgain, until they get an ack.
type resumptions struct {
	// count spares all other connections the mutex.
	count atomic.Int32
	mutex sync.Mutex
	// lastSequences has the base sequence of each one's latest batch.
	lastSequences map[producerKey]int32
}

type producerKey struct {
	partition codec.PartitionID
	id        int64
	epoch     int16
}

func producerOf(partition codec.PartitionID, b codec.Batch) producerKey {
	return producerKey{partition, b.ProducerID(), b.ProducerEpoch()}
}

// begin notes a refusal.
func (r *resumptions) begin(partition codec.PartitionID, b codec.Batch) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key := producerOf(partition, b)
	if _, begun := r.lastSequences[key]; begun {
		return
	}
	if r.lastSequences == nil {
		r.lastSequences = map[producerKey]int32{}
	}
	for other := range r.lastSequences {
		if len(r.lastSequences) < maxResumptions {
			break
		}
		delete(r.lastSequences, other)
	}
	r.lastSequences[key] = b.BaseSequence()
	r.count.Store(int32(len(r.lastSequences)))
}

// goesBack must see every batch, in the order of arrival. b is unchecked.
func (r *resumptions) goesBack(partition codec.PartitionID, b codec.Batch) bool {
	if r.count.Load() == 0 || len(b) < codec.BatchHeaderBytes {
		return false
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key := producerOf(partition, b)
	last, begun := r.lastSequences[key]
	if !begun {
		return false
	}
	r.lastSequences[key] = b.BaseSequence()
	return (last-b.BaseSequence())&math.MaxInt32 <= math.MaxInt32/2 // Sequences wrap.
}

// end notes an ack.
func (r *resumptions) end(partition codec.PartitionID, b codec.Batch) {
	if r.count.Load() == 0 {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.lastSequences, producerOf(partition, b))
	r.count.Store(int32(len(r.lastSequences)))
}
