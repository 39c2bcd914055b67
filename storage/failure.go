package storage

import "errors"

// An error of the file system has one of three outcomes.
//
//	cause                 the step               outcome
//	passing (IsPassing)   changed nothing        the call fails, and the next may succeed
//	passing               may have half worked   the log fails until Reopen
//	any other             either                 the log fails until the process restarts
//
// A failed sync is never just repeated. The kernel may have marked the pages
// clean, so that a second sync succeeds and proves nothing.

// Failure returns the error that stopped this Log's writing, if any.
func (l *Log) Failure() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (l *Log) isClosed() bool { return l.failure.Load() == &errClosed }

// fail stops the log's writing, unless err is nil.
func (l *Log) fail(err error) error {
	if err == nil {
		return nil
	}
	failure := storageFailure(err)
	l.failure.CompareAndSwap(nil, &failure)
	return failure
}

// failUnlessPassing is for steps that change nothing when they run short.
func (l *Log) failUnlessPassing(err error) error {
	if err == nil || IsPassing(err) {
		return withCode(err)
	}
	return l.fail(err)
}

// CanReopen reports whether the log has failed, and for a cause that passes.
func (l *Log) CanReopen() bool { return IsPassing(l.Failure()) }

// Reopen recovers a log that CanReopen, as after a crash. Batches that were not
// synced are checked, written again and synced; from the first that the kernel has
// dropped they are gone. Readers may go on meanwhile.
func (l *Log) Reopen(id Identity) error {
	// Recovery would take the file of a rewrite under way for a leftover.
	if !l.CanReopen() || !l.rewriting.TryLock() {
		return l.Failure()
	}
	defer l.rewriting.Unlock()
	l.awaitIdentity()
	l.settleOrOwe()
	l.structure.Lock()
	defer l.structure.Unlock()
	_ = l.closeFiles() // Recovery finds what they hold.
	l.preparedToWrite, l.hasManifest, l.spares = false, false, nil
	l.storedIdentity = &Identity{}
	l.failure.Store(nil)
	if err := l.open(id); err != nil {
		return l.fail(errors.Join(err, l.closeFiles()))
	}
	return nil
}
