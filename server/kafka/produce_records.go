package kafka

import (
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const zstdProduceVersion = 7

var (
	errNoTransactionalID = errcode.Errorf(errTransactionsDenied, "a batch is transactional, and its request has no transactional id; set one")
	errEarlyZstd         = errcode.Errorf(errcode.UnsupportedCompression, "zstd needs Produce version %d or later", zstdProduceVersion)
	errOldBatch          = errcode.Errorf(errcode.InvalidRecord, "a batch must have magic 2; use a client for Kafka 0.11 or later")
	errUnknownMagic      = errcode.Errorf(errcode.CorruptBatch, "a batch has a magic that no Kafka knows")
	errSeveralBatches    = errcode.Errorf(errcode.InvalidRecord, "bytes follow the batch; send one batch per partition and request")
)

// checkRecords refuses what Kafka does before it looks for the partition's leader, and with its codes.
func checkRecords(records []byte, version int16, transactionalID []byte) error {
	batch, rest, err := codec.NextBatch(records)
	switch {
	case err != nil:
		return noBatchIn(records, err)
	case batch.IsTransactional() && transactionalID == nil:
		return errNoTransactionalID
	case batch.IsTransactional() && len(transactionalID) == 0:
		return errEmptyTransactionalID
	case version < zstdProduceVersion && batch.Compression() == codec.CompressionZstd:
		return errEarlyZstd
	case len(rest) > 0:
		return errSeveralBatches
	}
	return nil
}

// noBatchIn tells a batch that is cut short or old, which is invalid, from one that is corrupt.
func noBatchIn(records []byte, cause error) error {
	const lengthEnd, magicAt = 12, 16
	if errors.Is(cause, errcode.UnsupportedFormat) {
		if records[magicAt] <= 1 {
			return errOldBatch
		}
		return errUnknownMagic
	}
	if _, err := codec.BatchSize(records); err != nil && len(records) >= lengthEnd {
		return err
	}
	return errcode.Errorf(errcode.InvalidRecord, "%s", errcode.AsError(cause).Message)
}
