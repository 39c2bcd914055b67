package metafile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// bbolt follows the numbers in its file through a memory map, unchecked. A wrong one is a
// SIGBUS, an endless descent, or a live page overwritten. Its own check runs on a goroutine
// whose faults nobody can catch. So the file is read here first, trusting nothing.
//
// Pages 0 and 1 take turns to hold the meta record. Numbers are in the machine's byte order.
//
//	page:     id (8) | kind (2) | count (2) | further pages (4) | body
//	meta:     magic (4) | version (4) | page size (4) | flags (4) | root (8) | unused (8) |
//	          free list (8) | page count (8) | transaction (8) | FNV-1a of all that (8)
//	branch:   count times: distance to key (4) | key size (4) | child (8)
//	leaf:     count times: flags (4) | distance to key (4) | key size (4) | value size (4)
//	free:     count times: id (8). A count of 0xffff says that the first id is the count
//	bucket:   root (8) | unused (8) | a leaf page, if root is 0    (the value of a leaf's element)
const (
	pageHeadBytes, elementBytes, bucketHeadBytes, metaBytes = 16, 16, 16, 64

	branchPage, leafPage, freeListPage = 0x01, 0x02, 0x10

	bucketFlag   = 0x01
	longFreeList = 0xffff
	minPageBytes = 512
)

var native = binary.NativeEndian

// contents is what a sound file holds.
type contents struct {
	transaction uint64
	buckets     map[string]map[string][]byte
}

type meta struct {
	pageBytes, root, freeList, pageCount, transaction uint64
}

type pageReader struct {
	meta
	file    io.ReaderAt
	claimed []bool // by page id, so that no page has two uses
}

func readContents(file io.ReaderAt, sizeBytes int64) (contents, error) {
	// bbolt would pass over a damaged meta record, and so silently undo the last write.
	latest, err := readMeta(file, 0)
	if err != nil {
		return contents{}, err
	}
	if other, err := readMeta(file, int64(latest.pageBytes)); err != nil {
		return contents{}, err
	} else if other.transaction > latest.transaction {
		latest = other
	}
	if latest.pageCount > uint64(sizeBytes)/latest.pageBytes {
		return contents{}, fmt.Errorf("it has %d bytes, too few for its %d pages", sizeBytes, latest.pageCount)
	}
	r := &pageReader{meta: latest, file: file, claimed: make([]bool, latest.pageCount)}
	if err := r.claimFreePages(); err != nil {
		return contents{}, err
	}
	roots, err := r.bucket(latest.root, nil, bucketFlag)
	if err != nil {
		return contents{}, err
	}
	found := contents{transaction: latest.transaction, buckets: map[string]map[string][]byte{}}
	for name, value := range roots {
		if len(value) < bucketHeadBytes {
			return contents{}, fmt.Errorf("bucket %.64q is cut short", name)
		}
		if found.buckets[name], err = r.bucket(native.Uint64(value), value[bucketHeadBytes:], 0); err != nil {
			return contents{}, err
		}
	}
	return found, nil
}

func readMeta(file io.ReaderAt, position int64) (meta, error) {
	page := make([]byte, pageHeadBytes+metaBytes)
	if _, err := file.ReadAt(page, position); err != nil {
		return meta{}, fmt.Errorf("read the header at byte %d: %w", position, err)
	}
	record, sum := page[pageHeadBytes:], fnv.New64a()
	sum.Write(record[:metaBytes-8])
	m := meta{
		pageBytes: uint64(native.Uint32(record[8:])), root: native.Uint64(record[16:]), freeList: native.Uint64(record[32:]),
		pageCount: native.Uint64(record[40:]), transaction: native.Uint64(record[48:]),
	}
	if sum.Sum64() != native.Uint64(record[metaBytes-8:]) || m.pageBytes < minPageBytes {
		return meta{}, fmt.Errorf("the header at byte %d fails its checksum", position)
	}
	// bbolt checks these two at each use of the page, and panics.
	const metaPage = 0x04
	if native.Uint64(page) != min(uint64(position), 1) || kindOf(page) != metaPage {
		return meta{}, fmt.Errorf("the header at byte %d is not marked as one", position)
	}
	return m, nil
}

func (r *pageReader) claim(id uint64) error {
	if id < 2 || id >= r.pageCount || r.claimed[id] {
		return fmt.Errorf("page %d is out of range, or has two uses", id)
	}
	r.claimed[id] = true
	return nil
}

// page claims and returns a page, with the further ones that its body runs into.
func (r *pageReader) page(id uint64) ([]byte, error) {
	if err := r.claim(id); err != nil {
		return nil, err
	}
	head := make([]byte, pageHeadBytes)
	if _, err := r.file.ReadAt(head, int64(id*r.pageBytes)); err != nil {
		return nil, err
	}
	if native.Uint64(head) != id {
		return nil, fmt.Errorf("page %d has another's number", id)
	}
	further := uint64(native.Uint32(head[12:]))
	for i := range further {
		if err := r.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, (1+further)*r.pageBytes)
	_, err := r.file.ReadAt(page, int64(id*r.pageBytes))
	return page, err
}

func kindOf(page []byte) uint16  { return native.Uint16(page[8:]) }
func countOf(page []byte) uint64 { return uint64(native.Uint16(page[10:])) }

func (r *pageReader) claimFreePages() error {
	page, err := r.page(r.freeList)
	if err != nil {
		return err
	}
	count, ids := countOf(page), page[pageHeadBytes:]
	if count == longFreeList {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if kindOf(page) != freeListPage || count > uint64(len(ids))/8 {
		return errors.New("the list of free pages is malformed")
	}
	for i := range count {
		if err := r.claim(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// bucketWalk gathers a bucket's values, whose keys must rise.
type bucketWalk struct {
	*pageReader
	flags   uint32 // that each element must have
	values  map[string][]byte
	lastKey []byte
}

func (r *pageReader) bucket(root uint64, inline []byte, flags uint32) (values map[string][]byte, err error) {
	page := inline
	if root != 0 {
		if page, err = r.page(root); err != nil {
			return nil, err
		}
	} else if len(page) < pageHeadBytes || kindOf(page) != leafPage {
		return nil, errors.New("a small bucket is malformed")
	}
	w := &bucketWalk{pageReader: r, flags: flags, values: map[string][]byte{}}
	_, err = w.visit(page)
	return w.values, err
}

func (w *bucketWalk) visit(page []byte) (firstKey []byte, err error) {
	kind, count := kindOf(page), countOf(page)
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeadBytes+count*elementBytes > uint64(len(page)) {
		return nil, fmt.Errorf("page %d is malformed", native.Uint64(page))
	}
	visitElement := w.visitValue
	if kind == branchPage {
		visitElement = w.visitChild
	}
	for i := range count {
		key, err := visitElement(page[pageHeadBytes+i*elementBytes:])
		if err != nil {
			return nil, err
		}
		if i == 0 {
			firstKey = key
		}
	}
	return firstKey, nil
}

// visitChild is given the page from a branch's element on.
func (w *bucketWalk) visitChild(element []byte) (key []byte, err error) {
	key, _, err = keyAndValue(element, native.Uint32(element), native.Uint32(element[4:]), 0)
	if err != nil {
		return nil, err
	}
	child, err := w.page(native.Uint64(element[8:]))
	if err != nil {
		return nil, err
	}
	firstKey, err := w.visit(child)
	if err == nil && !bytes.Equal(key, firstKey) {
		err = fmt.Errorf("page %d is filed under another key than its first", native.Uint64(child))
	}
	return key, err
}

// visitValue is given the page from a leaf's element on.
func (w *bucketWalk) visitValue(element []byte) (key []byte, err error) {
	key, value, err := keyAndValue(element, native.Uint32(element[4:]), native.Uint32(element[8:]), native.Uint32(element[12:]))
	if err != nil {
		return nil, err
	}
	if native.Uint32(element) != w.flags || bytes.Compare(key, w.lastKey) <= 0 {
		return nil, fmt.Errorf("the key %.64q is out of place", key)
	}
	w.values[string(key)], w.lastKey = value, key
	return key, nil
}

func keyAndValue(element []byte, distance, keyBytes, valueBytes uint32) (key, value []byte, err error) {
	if keyBytes == 0 || uint64(distance)+uint64(keyBytes)+uint64(valueBytes) > uint64(len(element)) {
		return nil, nil, errors.New("a key or value lies outside its page")
	}
	data := element[distance:]
	return data[:keyBytes], data[keyBytes:][:valueBytes], nil
}
