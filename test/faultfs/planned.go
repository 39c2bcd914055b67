package faultfs

import "io/fs"

// plannedFailure is the one call that FailCall has chosen.
type plannedFailure struct {
	callsLeft int
	// cause is nil while no failure is planned.
	cause  error
	struck *fs.PathError
}

func (p *plannedFailure) strike(operation, name string) error {
	if p.cause == nil {
		return nil
	}
	if p.callsLeft--; p.callsLeft >= 0 {
		return nil
	}
	p.struck, p.cause = &fs.PathError{Op: operation, Path: name, Err: p.cause}, nil
	return p.struck
}

// FailCall lets so many more calls succeed, of any kind but Lock and Close, and
// fails the next one with cause. That call changes nothing, except that a sync
// loses its writes as after FailNextSync. A nil cause cancels the plan.
func (f *FS) FailCall(after int, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.planned = plannedFailure{callsLeft: after, cause: cause}
}

// FailedCall returns the failure that the last FailCall planned, once it has struck.
func (f *FS) FailedCall() *fs.PathError {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.planned.struck
}
