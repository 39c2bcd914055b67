package check

import (
	"errors"
	"fmt"
)

// The kinds of violation. What Verify returns matches each that it found under [errors.Is].
var (
	ErrNoLog         = errors.New("no final log to check")
	ErrLost          = errors.New("acknowledged record lost")
	ErrMoved         = errors.New("acknowledged record at another offset")
	ErrDuplicated    = errors.New("record stored twice")
	ErrReordered     = errors.New("producer's order broken")
	ErrNeverSent     = errors.New("record that nobody sent")
	ErrTwoValues     = errors.New("offset showed two values")
	ErrReadLost      = errors.New("record read and later lost")
	ErrConsumerJumps = errors.New("consumer skipped or repeated records")
	ErrGap           = errors.New("offsets not consecutive")
	ErrDiverged      = errors.New("replicas differ")
	ErrAmbiguous     = errors.New("the run sent one value twice, so it cannot be judged")
)

// examplesPerKind keeps one lost segment from burying the other findings.
const examplesPerKind = 3

// findings collects violations in the order found, so that one history always gives one text.
type findings struct {
	examples []error
	counts   map[error]int
	omitted  int
}

func (f *findings) add(kind error, format string, args ...any) {
	f.counts[kind]++
	if f.counts[kind] > examplesPerKind {
		f.omitted++
		return
	}
	f.examples = append(f.examples, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
}

func (f *findings) err() error {
	if f.omitted > 0 {
		return errors.Join(append(f.examples, fmt.Errorf("and %d more of these kinds", f.omitted))...)
	}
	return errors.Join(f.examples...)
}
