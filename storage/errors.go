package storage

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/echolog/echolog/internal/errcode"
)

// DamageError says where synced data is no longer what was written.
type DamageError struct {
	File string
	// Position is in bytes from the start of File.
	Position int64
	// The offsets from Offset up to, and not including, Until may be affected.
	Offset, Until int64
	Reason        string
}

func (e *DamageError) Error() string {
	offsets := fmt.Sprintf("offset %d", e.Offset)
	if e.Until > e.Offset+1 {
		offsets = fmt.Sprintf("offsets %d to %d", e.Offset, e.Until-1)
	}
	return fmt.Sprintf("%s is damaged at position %d (%s): %s", e.File, e.Position, offsets, e.Reason)
}

// Unwrap gives the error its form on the wire.
func (e *DamageError) Unwrap() error {
	return &errcode.Error{Code: errcode.StorageFailure, Message: e.Error()}
}

var errClosed = errcode.Errorf(errcode.StorageFailure, "the log is closed")

// diskError gives an error of the file system its code, and keeps its cause.
type diskError struct {
	coded *errcode.Error
	cause error
}

func (e *diskError) Error() string   { return e.coded.Error() }
func (e *diskError) Unwrap() []error { return []error{e.coded, e.cause} }

// IsPassing reports whether err is a shortage, of space, descriptors or memory,
// that can end while the process runs.
func IsPassing(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EAGAIN, syscall.EINTR:
		return true
	}
	return errors.Is(err, errcode.DiskFull)
}

// cannotRead reports whether the error of a read says that the bytes are not to be
// had: a bad sector, a checksum of the file system, a directory in a file's place.
func cannotRead(err error) bool {
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	return fromKernel && errno != syscall.EBADF && errno != syscall.EACCES && errno != syscall.EPERM && !IsPassing(err)
}

func withCode(err error) error {
	if err == nil {
		return nil
	}
	if _, coded := errors.AsType[*errcode.Error](err); coded {
		return err
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return diskFull(err)
	}
	return storageFailure(err)
}

func diskFull(cause error) error {
	return &diskError{&errcode.Error{Code: errcode.DiskFull, Message: cause.Error() + "; free some space, or trim or delete a topic"}, cause}
}

func storageFailure(cause error) error {
	message := cause.Error()
	if errors.Is(cause, syscall.EMFILE) {
		message += "; raise the broker's limit (ulimit -n), or lower max-connections"
	}
	return &diskError{&errcode.Error{Code: errcode.StorageFailure, Message: message}, cause}
}
