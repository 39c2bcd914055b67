package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

// Errors that arise in the client.
var (
	// ErrNoBroker is Dial's error when no address answers as a broker.
	ErrNoBroker = errors.New("no broker answers")
	// ErrTimeout ends work that made no progress for Config.Timeout. The error
	// matches the last cause too. A write that timed out may have been stored.
	ErrTimeout = errors.New("no progress")
	// ErrClosed ends work whose client, producer or consumer was closed.
	ErrClosed = errors.New("client closed")
	// ErrAborted fails the records behind one that failed in the same
	// partition. The error matches the first failure too.
	ErrAborted = errors.New("an earlier record of the partition failed")
	// ErrTopicRecreated says that a consumer's position, or part of a
	// transaction, is in a deleted topic whose name is in use again.
	ErrTopicRecreated = errors.New("the topic was deleted and created again")
)

// Refusals by a broker. The client retries those that may pass, such as
// ErrNotLeader and ErrDiskFull, and reports them as the cause of an ErrTimeout.
var (
	ErrCorruptBatch       error = errcode.CorruptBatch
	ErrDiskFull           error = errcode.DiskFull
	ErrInvalidPartitions  error = errcode.InvalidPartitions
	ErrInvalidRecord      error = errcode.InvalidRecord
	ErrInvalidReplicas    error = errcode.InvalidReplicas
	ErrInvalidSetting     error = errcode.InvalidSetting
	ErrInvalidTimestamp   error = errcode.InvalidTimestamp
	ErrInvalidTopic       error = errcode.InvalidTopic
	ErrNotEnoughReplicas  error = errcode.NotEnoughReplicas
	ErrNotLeader          error = errcode.NotLeader
	ErrOffsetOutOfRange   error = errcode.OffsetOutOfRange
	ErrPartitionOffline   error = errcode.PartitionOffline
	ErrStaleLeaderEpoch   error = errcode.StaleLeaderEpoch
	ErrTooLarge           error = errcode.TooLarge
	ErrTopicExists        error = errcode.TopicExists
	ErrUnknownLeaderEpoch error = errcode.UnknownLeaderEpoch
	ErrUnknownPartition   error = errcode.UnknownPartition
	ErrUnknownTopic       error = errcode.UnknownTopic
)

// PartitionError is a failure of one partition.
type PartitionError struct {
	TopicPartition
	Err error
}

func (e *PartitionError) Error() string {
	return fmt.Sprintf("topic %q partition %d: %v", e.Topic, e.Partition, e.Err)
}

func (e *PartitionError) Unwrap() error { return e.Err }

// connError is a connection's failure. Requests on it may or may not have arrived.
type connError struct {
	address string
	err     error
}

func (e *connError) Error() string { return fmt.Sprintf("broker %s: %v", e.address, e.err) }
func (e *connError) Unwrap() error { return e.err }

// staleError marks a refusal that fresher metadata, ours or the broker's, may lift.
type staleError struct{ error }

func (e staleError) Unwrap() error { return e.error }

var errNoAnswer = errors.New("no answer")

func timedOut(after time.Duration, cause error) error {
	return fmt.Errorf("%w for %s: %w", ErrTimeout, after, cause)
}

// retriable reports whether the same request may succeed later, or elsewhere.
func retriable(err error) bool {
	if errors.Is(err, ErrTimeout) || errors.Is(err, ErrClosed) || isRefusal(err) {
		return false
	}
	if errors.As(err, new(staleError)) {
		return true
	}
	if code, refused := errors.AsType[errcode.Code](err); refused {
		return code.Retriable()
	}
	return errors.As(err, new(*connError))
}

// fromLeader interprets the refusal of a request that was routed by metadata. A
// leader may not have heard of a new partition yet, so only metadata can say
// that one does not exist.
func fromLeader(err error) error {
	if errors.Is(err, errcode.UnknownTopic) || errors.Is(err, errcode.UnknownPartition) {
		return staleError{err}
	}
	return err
}
