package storage

import (
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

func TestLackOfDescriptorsNamesItsRemedy(t *testing.T) {
	err := withCode(&fs.PathError{Op: "open", Path: "notes", Err: syscall.EMFILE})
	require.ErrorIs(t, err, errcode.StorageFailure)
	require.ErrorContains(t, err, "too many open files")
	require.ErrorContains(t, err, "ulimit -n")
}
