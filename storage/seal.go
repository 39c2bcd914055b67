package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/echolog/echolog/storage/vfs"
)

// A seal wraps every piece of metadata. Bytes after the body are ignored.
//
//	0        4      5         6             10
//	+--------+------+---------+-------------+------+
//	| CRC32C | kind | version | body length | body |
//	+--------+------+---------+-------------+------+
const (
	sealBytes = 10
	// formatVersion is the version of the data directory and of all within it.
	formatVersion = 1
)

type kind byte

const (
	kindIdentity      kind = 'I'
	kindManifest      kind = 'M'
	kindProducers     kind = 'P'
	kindRecoveryPoint kind = 'C'
	kindSynced        kind = 'S'
	kindStart         kind = 'T'
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	bigEndian  = binary.BigEndian

	errMalformed = errors.New("its contents are cut short or fail their checksum")
)

// beginSeal starts a sealed value in buffer. Append the body, then call finishSeal.
func beginSeal(buffer []byte, k kind) []byte {
	return append(buffer[:0], 0, 0, 0, 0, byte(k), formatVersion, 0, 0, 0, 0)
}

func finishSeal(sealed []byte) []byte {
	bigEndian.PutUint32(sealed[6:], uint32(len(sealed)-sealBytes))
	bigEndian.PutUint32(sealed, crc32.Checksum(sealed[4:], castagnoli))
	return sealed
}

// unseal returns the fields of the body, which are failed if the seal is broken.
func unseal(data []byte, k kind) *fields {
	if len(data) < sealBytes || int64(bigEndian.Uint32(data[6:])) > int64(len(data)-sealBytes) {
		return &fields{failed: true}
	}
	data = data[:sealBytes+int(bigEndian.Uint32(data[6:]))]
	if crc32.Checksum(data[4:], castagnoli) != bigEndian.Uint32(data) || kind(data[4]) != k || data[5] != formatVersion {
		return &fields{failed: true}
	}
	return &fields{rest: data[sealBytes:]}
}

// fields reads a body of 64-bit integers. Past the end it yields zeros and fails.
type fields struct {
	rest   []byte
	failed bool
}

const fieldBytes = 8

func appendFields(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = bigEndian.AppendUint64(dst, uint64(value))
	}
	return dst
}

func (f *fields) next() int64 {
	if len(f.rest) < fieldBytes {
		f.failed = true
		return 0
	}
	value := int64(bigEndian.Uint64(f.rest))
	f.rest = f.rest[fieldBytes:]
	return value
}

// count reads a number of items, and refuses one that the bytes left cannot hold.
func (f *fields) count(fieldsPerItem int) int {
	count := f.next()
	if count < 0 || count > int64(len(f.rest)/fieldBytes/fieldsPerItem) {
		f.failed = true
		return 0
	}
	return int(count)
}

func (f *fields) require(condition bool) { f.failed = f.failed || !condition }

func (f *fields) finish() error {
	if f.failed || len(f.rest) > 0 {
		return errMalformed
	}
	return nil
}

// maxMetadataBytes keeps a stray file from exhausting memory.
const maxMetadataBytes = 256 << 20

func readFile(fs vfs.FS, path string) ([]byte, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sizeBytes, err := file.Size()
	if err != nil {
		return nil, err
	}
	if sizeBytes > maxMetadataBytes {
		return nil, fmt.Errorf("%s has %d bytes, too many for metadata", path, sizeBytes)
	}
	data := make([]byte, sizeBytes)
	count, err := file.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:count], err
}

// writeCached writes into a file, and leaves it to the kernel to flush it.
func writeCached(fs vfs.FS, path string, data []byte, position int64) error {
	file, err := fs.OpenWritable(path)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, position)
	return errors.Join(err, file.Close())
}

// writeSynced makes data the durable contents of a file. Its name is not yet durable.
func writeSynced(fs vfs.FS, path string, data []byte) error {
	file, err := fs.OpenWritable(path)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err == nil {
		err = cutSynced(file, int64(len(data)))
	}
	return errors.Join(err, file.Close())
}

func cutSynced(file vfs.File, sizeBytes int64) error {
	if err := file.Truncate(sizeBytes); err != nil {
		return err
	}
	return file.Sync()
}

const draftSuffix = ".draft"

// replaceFile leaves either the old contents or the new after a crash. If it
// fails for lack of space, it leaves the old.
func replaceFile(fs vfs.FS, path string, data []byte) error {
	if err := writeSynced(fs, path+draftSuffix, data); err != nil {
		return err
	}
	if err := fs.Rename(path+draftSuffix, path); err != nil {
		return err
	}
	if err := fs.SyncDir(filepath.Dir(path)); err != nil {
		return storageFailure(err)
	}
	return nil
}
