package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/storage/vfs"
)

// A seal wraps every piece of metadata. Bytes after the body are ignored.
//
//	0        4      5         6             10
//	+--------+------+---------+-------------+------+
//	| CRC32C | kind | version | body length | body |
//	+--------+------+---------+-------------+------+
const (
	sealBytes  = 10
	sealKindAt = 4
)

type kind byte

const (
	kindIdentity      kind = 'I'
	kindPlacement     kind = 'W'
	kindManifest      kind = 'M'
	kindEdits         kind = 'E'
	kindProducers     kind = 'P'
	kindLedger        kind = 'L'
	kindRecoveryPoint kind = 'C'
	kindSynced        kind = 'S'
	kindStart         kind = 'T'
	kindJournaled     kind = 'J'
	kindConfirmed     kind = 'K'
	kindPolicy        kind = 'A'
)

// sealFormats has the versions of each kind of sealed value.
var sealFormats = map[kind]feature.Format{
	kindIdentity:      feature.NewFormat("identity", feature.Level1, feature.Level2),
	kindPlacement:     feature.NewFormat("placement", feature.Level2),
	kindManifest:      feature.NewFormat("manifest", feature.Level1, feature.Level2),
	kindEdits:         feature.NewFormat("manifest edits", feature.Level2),
	kindProducers:     feature.NewFormat("producer snapshot", feature.Level1, feature.Level2),
	kindLedger:        feature.NewFormat("ledger", feature.Level2),
	kindRecoveryPoint: feature.NewFormat("recovery point", feature.Level1, feature.Level2),
	kindSynced:        feature.NewFormat("synced bound", feature.Level1),
	kindStart:         feature.NewFormat("start bound", feature.Level1),
	kindJournaled:     feature.NewFormat("journaled batch", feature.Level2),
	kindConfirmed:     feature.NewFormat("journal confirmation", feature.Level2),
	kindPolicy:        feature.NewFormat("copy of the policy", feature.Level2),
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	bigEndian  = binary.BigEndian

	errMalformed = errors.New("its contents are cut short or fail their checksum")
)

// beginSeal starts a sealed value in buffer. Append the body, then call finishSeal.
func beginSeal(buffer []byte, k kind, version int) []byte {
	return append(buffer[:0], 0, 0, 0, 0, byte(k), byte(version), 0, 0, 0, 0)
}

func finishSeal(sealed []byte) []byte {
	bigEndian.PutUint32(sealed[6:], uint32(len(sealed)-sealBytes))
	bigEndian.PutUint32(sealed, crc32.Checksum(sealed[4:], castagnoli))
	return sealed
}

// unseal returns the fields of the body, which are failed if the seal is broken
// or newer. The checksum covers the version, so damage cannot pass for a newer one.
func unseal(data []byte, k kind) *fields {
	seal := decode.NewReader(data)
	checksum, sealedKind, version := uint32(seal.Int32()), kind(seal.Int8()), uint8(seal.Int8())
	body := seal.Take(int(seal.Int32()))
	in := &fields{Reader: decode.NewReader(body), version: int(version)}
	if in.Require(!seal.Failed() && sealedKind == k && crc32.Checksum(data[4:sealBytes+len(body)], castagnoli) == checksum) {
		err := sealFormats[k].Check(int64(version))
		in.Require(err == nil)
		if isNewer(err) {
			in.newer = err
		}
	}
	return in
}

func isNewer(err error) bool { return errors.Is(err, feature.ErrNewer) }

// fields reads a sealed body, which is made of 64-bit integers.
type fields struct {
	decode.Reader
	version int
	// newer is set if a later release wrote the body.
	newer error
}

const fieldBytes = 8

func fieldsOf(body []byte) *fields { return &fields{Reader: decode.NewReader(body)} }

func appendFields(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = bigEndian.AppendUint64(dst, uint64(value))
	}
	return dst
}

func (f *fields) next() int64 { return f.Int64() }

func (f *fields) count(fieldsPerItem int) int { return f.Count(f.Int64(), fieldsPerItem*fieldBytes) }

// finish returns errMalformed for damage, and a feature.ErrNewer for a later release's work.
func (f *fields) finish() error {
	if f.newer == nil && !f.Done() {
		return errMalformed
	}
	return f.newer
}

// maxMetadataBytes keeps a stray file from exhausting memory.
const maxMetadataBytes = 256 << 20

func readFile(fs vfs.FS, path string) ([]byte, error) {
	return readFileBy(fs, path, func(file vfs.File, data []byte) (int, error) { return file.ReadAt(data, 0) })
}

func readFileBy(fs vfs.FS, path string, read func(vfs.File, []byte) (int, error)) ([]byte, error) {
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
	count, err := read(file, data)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:count], err
}

func readFileAt(open opener, path string, dst []byte, position int64) error {
	file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(dst, position)
	return err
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
	return writeSyncedFrom(fs, path, data, 0)
}

// writeSyncedFrom is writeSynced that keeps what lies before position.
func writeSyncedFrom(fs vfs.FS, path string, data []byte, position int64) error {
	file, err := fs.OpenWritable(path)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, position)
	if err == nil {
		err = cutSynced(file, position+int64(len(data)))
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

// renameOver gives a file new contents, or on failure leaves the old. Until its
// directory is synced, a crash may leave either.
func renameOver(fs vfs.FS, path string, data []byte) error {
	if err := writeSynced(fs, path+draftSuffix, data); err != nil {
		return err
	}
	return fs.Rename(path+draftSuffix, path)
}

// replaceFile leaves either the old contents or the new, after a crash or a failure.
func replaceFile(fs vfs.FS, path string, data []byte) error {
	if err := renameOver(fs, path, data); err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}
