package mirror

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/echolog/echolog/internal/errcode"
)

// refusalError stops a topic. Any other failure is tried again.
type refusalError struct{ error }

func refusef(format string, args ...any) error { return refusalError{fmt.Errorf(format, args...)} }

const startOver = "delete the topic on the target to copy it anew, or leave it out with --exclude"

// onSource and onTarget say whose error it is, and make a refusal of one that will not pass.
func onSource(err error) error {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok && !code.Retriable {
		switch code {
		case kerr.OffsetOutOfRange, kerr.UnknownServerError, kerr.FencedLeaderEpoch, kerr.SaslAuthenticationFailed:
		default:
			return refusef("the source: %w", err)
		}
	}
	return fmt.Errorf("the source: %w", err)
}

func onTarget(err error) error {
	code, ok := errors.AsType[errcode.Code](err)
	switch {
	case err == nil:
		return nil
	case code == errcode.WrittenByOthers:
		return refusef("someone else has written to it on the target; if its producers have not moved there, %s", startOver)
	case ok && !code.Retriable() && !mayPass[code]:
		return refusef("the target: %w", err)
	}
	return fmt.Errorf("the target: %w", err)
}

// mayPass has the codes that tell of an old view, of a broker that is down, or of a password that may yet be mended.
var mayPass = map[errcode.Code]bool{
	errcode.Internal: true, errcode.UnknownTopic: true, errcode.UnknownPartition: true, errcode.TopicExists: true,
	errcode.OffsetOutOfRange: true, errcode.OutOfOrderSequence: true, errcode.OtherSource: true, errcode.InvalidReplicas: true,
	errcode.AuthenticationFailed: true,
}

func isRefusal(err error) bool { return errors.As(err, new(refusalError)) }

const (
	minRetryPause, maxRetryPause = 20 * time.Millisecond, time.Second
	// quietTrouble is how long a failure may last before the user hears of it. A failover takes less.
	quietTrouble = 2 * time.Second
)

// trouble is a run of failures of one piece of work. Its zero value is none.
type trouble struct {
	err            error
	since, retryAt time.Time
}

// note takes the outcome of an attempt. The pause grows with the length of the trouble.
func (t *trouble) note(err error) {
	now := time.Now()
	if err == nil {
		*t = trouble{}
		return
	}
	if t.err == nil {
		t.since = now
	}
	t.err, t.retryAt = err, now.Add(min(max(now.Sub(t.since)/2, minRetryPause), maxRetryPause))
}

func (t *trouble) due(now time.Time) bool { return !now.Before(t.retryAt) }

// lasting returns the last error, if the trouble is older than some time.
func (t *trouble) lasting(least time.Duration) error {
	if t.err == nil || time.Since(t.since) < least {
		return nil
	}
	return t.err
}
