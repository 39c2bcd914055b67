package replica

import (
	"sync"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

// overlapBytes is the size from which a sync takes long enough for the writer to
// copy the next group meanwhile. Below it, more and smaller writes and a second
// goroutine would cost more than they gain.
const overlapBytes = 128 << 10

// written is batches in the log that no sync covers yet.
type written struct{ batches, bytes int }

func (w *written) add(batch codec.Batch) { w.batches, w.bytes = w.batches+1, w.bytes+len(batch) }

// writeStaged writes what is staged, of which a failure may still keep a part.
func (p *Partition) writeStaged(staged written) error {
	endOffset := p.log.EndOffset()
	err := p.log.Write()
	if p.log.EndOffset() > endOffset {
		p.writer.unsynced.batches += staged.batches
		p.writer.unsynced.bytes += staged.bytes
	}
	return err
}

// syncJob is the one sync that may be under way.
type syncJob struct {
	// begun is the writer's. It lasts until the writer has seen that due is over.
	begun bool
	due   atomic.Bool

	// mu is held while the job runs, so a second caller waits for the first.
	mu sync.Mutex
	written
	endOffset int64
}

// beginSync finishes the last sync, if it has run, and begins one for all written since.
func (p *Partition) beginSync() {
	w := &p.writer
	if w.job.due.Load() {
		return
	}
	if w.job.begun {
		w.job.begun = false
		if err := p.log.FinishSync(); err != nil {
			p.mu.Lock()
			p.fail(err)
			p.mu.Unlock()
		}
	}
	if w.unsynced.batches == 0 {
		if p.log != nil {
			p.log.ReleaseFiles()
		}
		return
	}
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	p.log.BeginSync()
	w.job.begun, w.job.written, w.job.endOffset = true, w.unsynced, p.log.EndOffset()
	w.job.due.Store(true)
	w.unsynced = written{}
}

// runSync carries out the sync that beginSync has begun, if any, and sends the acks
// that waited for it. It may run beside the writer.
func (p *Partition) runSync() {
	job, config := &p.writer.job, &p.host.config
	job.mu.Lock()
	defer job.mu.Unlock()
	if !job.due.Load() {
		return
	}
	defer job.due.Store(false)
	began := config.Now()
	err := p.log.AwaitSync()
	config.OnSync(config.Now().Sub(began), job.batches)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.fail(err)
		return
	}
	synced := job.endOffset
	p.step(rules.Synced{Offset: synced})
	if config.Leased() {
		p.awaitingSync.acknowledgeUpTo(synced)
	} else {
		p.awaitingSync.failAll(p.leaseLapsed())
	}
}

// syncBesideWrites keeps the processor and the disk busy at once.
func (p *Partition) syncBesideWrites() {
	synced := make(chan struct{})
	go func() {
		p.runSync()
		close(synced)
	}()
	for {
		select {
		case <-p.wake:
			p.write()
		case <-synced:
			return
		}
	}
}

// syncAll comes before all that needs a synced log: a new role, a probe, a cut, maintenance.
func (p *Partition) syncAll() {
	for !p.writer.allSynced() {
		p.runSync()
		p.beginSync()
	}
}

func (w *writer) allSynced() bool { return !w.job.begun && w.unsynced.batches == 0 }
