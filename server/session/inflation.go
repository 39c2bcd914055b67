package session

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
)

// A compressed batch is inflated to be checked, and a few KiB of it can cost
// milliseconds. So that this holds up nobody but its sender:
//
//   - It waits in its session's queue, not in its partition's, and sessions take
//     turns at the broker's few slots, one batch at a time.
//   - The time is charged to the session, which earns credit by the bytes that it
//     sends. All sessions in debt share half of one slot.
//   - A session whose queue is long is not read, so TCP slows the sender.
const (
	// maxInflations bounds the slots, and so the memory of inflated batches.
	maxInflations = 4

	// Data that inflates at 200 MB/s earns its time if it was shrunk 40 times or less.
	creditPerByte  = 200 * time.Nanosecond
	creditPerBatch = 50 * time.Microsecond
	// maxCredit also bounds the debt.
	maxCredit = 100 * time.Millisecond
	// maxCharge bounds one batch's time, which includes any pause of the process.
	// The largest batch, 64 MiB, takes a third of it at 200 MB/s.
	maxCharge = time.Second

	maxQueuedBytes       = 2 << 20
	maxQueuedBytesInDebt = 64 << 10
	// queuedOverheadBytes stands for the request of a queued batch.
	queuedOverheadBytes = 1 << 10
)

var (
	errStopping = errcode.Errorf(errcode.NotLeader, "the broker is stopping; refresh the metadata")
	errPanicked = errcode.Errorf(errcode.Internal, "the batch met a bug in the broker, whose log has the details")
)

// inflation is one session's batches that wait to be checked.
type inflation struct {
	session *Session
	// queuedBytes falls only once a batch has reached its partition.
	queuedBytes atomic.Int64

	mutex sync.Mutex
	// A partition's batches all take one queue, which keeps their order.
	queues [maxInflations]batchQueue
	credit time.Duration
	paused bool
}

// batchQueue has a goroutine while it holds a batch. The one being checked stays first.
type batchQueue struct {
	first, last *queuedBatch
	// drain is made once, so that starting the goroutine allocates nothing.
	drain func()
}

type queuedBatch struct {
	request codec.ProduceRequest
	owner   *buffer.Buffer
	done    replica.Acknowledger
	// verification is nil unless the batch has to wait for its coordinator.
	verification *verification
	next         *queuedBatch
}

var queuedBatches = sync.Pool{New: func() any { return new(queuedBatch) }}

func (b *queuedBatch) bytes() int64 { return int64(len(b.request.Batch) + queuedOverheadBytes) }

func (in *inflation) enqueue(request codec.ProduceRequest, owner *buffer.Buffer, done replica.Acknowledger, verification *verification) {
	core, batch := in.session.core, queuedBatches.Get().(*queuedBatch)
	*batch = queuedBatch{request: request, owner: owner.Retain(), done: done, verification: verification}
	queue := &in.queues[(uint(request.Partition.Topic[0])+uint(request.Partition.Index))%uint(cap(core.inflationSlots))]

	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.queuedBytes.Add(batch.bytes())
	in.pauseOrResume()
	if queue.first != nil {
		queue.last.next, queue.last = batch, batch
		return
	}
	queue.first, queue.last = batch, batch
	if queue.drain == nil {
		queue.drain = func() { in.drain(queue) }
	}
	core.tasks.Add(1)
	go queue.drain()
}

// drain outlasts the connection: what a client sent before it left is stored.
func (in *inflation) drain(queue *batchQueue) {
	defer in.session.core.tasks.Done()
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for queue.first != nil {
		batch, inDebt := queue.first, in.credit < 0
		in.mutex.Unlock()
		took := in.checkInTurn(batch, inDebt)
		batch.owner.Release()
		in.mutex.Lock()

		earned := creditPerBatch + creditPerByte*time.Duration(len(batch.request.Batch))
		in.credit = min(max(in.credit+earned-took, -maxCredit), maxCredit)
		in.queuedBytes.Add(-batch.bytes())
		in.pauseOrResume()
		queue.first = batch.next
		*batch = queuedBatch{}
		queuedBatches.Put(batch)
	}
}

// pauseOrResume resumes only at half the limit, so that the connection is read in long runs.
func (in *inflation) pauseOrResume() {
	limitBytes := int64(maxQueuedBytes)
	if in.credit < 0 {
		limitBytes = maxQueuedBytesInDebt
	}
	switch queuedBytes := in.queuedBytes.Load(); {
	case !in.paused && queuedBytes > limitBytes:
		in.paused = true
		in.session.conn.PauseReading()
	case in.paused && queuedBytes <= limitBytes/2:
		in.paused = false
		in.session.conn.ResumeReading()
	}
}

// checkInTurn hands a batch to its partition, and returns the time to charge for the check.
func (in *inflation) checkInTurn(batch *queuedBatch, inDebt bool) (took time.Duration) {
	core := in.session.core
	if v := batch.verification; v != nil {
		if <-v.done; v.err != nil {
			batch.done.Acknowledge(codec.NoOffset, v.err)
			return 0
		}
		batch.request.Transaction = v.number
	}
	if !isCompressed(batch.request.Batch) {
		return in.produce(batch)
	}
	if inDebt {
		core.slowedBatches.Add(1)
		core.debtorsTurn <- struct{}{}
		defer func() {
			time.Sleep(took)
			<-core.debtorsTurn
		}()
	}
	core.inflationSlots <- struct{}{}
	defer func() { <-core.inflationSlots }()
	return in.produce(batch)
}

func (in *inflation) produce(batch *queuedBatch) (took time.Duration) {
	core := in.session.core
	if core.closed.Load() {
		batch.done.Acknowledge(codec.NoOffset, errStopping)
		return 0
	}
	defer func() {
		if cause := recover(); cause != nil {
			in.session.Panicked(cause)
			batch.done.Acknowledge(codec.NoOffset, errPanicked)
		}
	}()
	began := time.Now()
	core.config.Broker.Produce(batch.request, batch.owner, batch.done)
	return min(time.Since(began), maxCharge)
}
