package tree

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/echolog/echolog/codec"
)

// Pages are binary because they are written often and grow with the cluster:
// in JSON, a broker's death with 5,000 partitions would not fit one request.
// Every number is a zigzag varint.
//
//	page:       version | count | entry ...
//	checkpoint: offset | epoch | start offset
//	state:      count | replica id ... | leader | leader epoch |
//	            count | member ...     | ISR version | checkpoint | reason
//	member:     broker id | broker epoch
//	reason:     length | text, or the length -1 for the text of the entry before
const sameReason = -1

// EncodeCheckpoints returns a page of at most PagePartitions checkpoints.
func EncodeCheckpoints(checkpoints []codec.Checkpoint) []byte {
	page := appendNumbers(make([]byte, 0, 4+12*len(checkpoints)), formatVersion, int64(len(checkpoints)))
	for _, checkpoint := range checkpoints {
		page = appendCheckpoint(page, checkpoint)
	}
	return page
}

// EncodeStates returns a page of at most PagePartitions states.
func EncodeStates(states []PartitionState) []byte {
	page := appendNumbers(make([]byte, 0, 4+48*len(states)), formatVersion, int64(len(states)))
	reason := ""
	for _, state := range states {
		page = appendNumbers(page, int64(len(state.Replicas)))
		for _, id := range state.Replicas {
			page = appendNumbers(page, int64(id))
		}
		page = appendNumbers(page, int64(state.Leader.ID), state.Leader.Epoch, int64(state.LeaderEpoch), int64(len(state.ISR)))
		for _, member := range state.ISR {
			page = appendNumbers(page, int64(member.ID), member.Epoch)
		}
		page = appendCheckpoint(appendNumbers(page, int64(state.ISRVersion)), state.Elected)
		if state.Offline == reason {
			page = appendNumbers(page, sameReason)
			continue
		}
		reason = state.Offline
		page = append(appendNumbers(page, int64(len(reason))), reason...)
	}
	return page
}

func appendCheckpoint(page []byte, c codec.Checkpoint) []byte {
	return appendNumbers(page, c.Offset, int64(c.Epoch), c.StartOffset)
}

func appendNumbers(page []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		page = binary.AppendVarint(page, number)
	}
	return page
}

// DecodeCheckpoints reads a page of checkpoints. Errors are ErrUnreadable.
func DecodeCheckpoints(path string, data []byte) ([]codec.Checkpoint, error) {
	return decodePage(path, data, (*pageReader).checkpoint)
}

// DecodeStates reads a page of states. Errors are ErrUnreadable.
func DecodeStates(path string, data []byte) ([]PartitionState, error) {
	return decodePage(path, data, (*pageReader).state)
}

func decodePage[T any](path string, data []byte, entry func(*pageReader) T) ([]T, error) {
	r := &pageReader{rest: data}
	if version := r.int32(); r.err == nil {
		r.err = checkVersion(int(version))
	}
	entries := readList(r, PagePartitions, entry)
	if len(r.rest) > 0 {
		r.fail()
	}
	if r.err != nil {
		return nil, unreadable(path, r.err)
	}
	return entries, nil
}

// pageReader keeps its first error, and reads zeros from then on.
type pageReader struct {
	rest   []byte
	reason string
	err    error
}

func (r *pageReader) fail() {
	if r.err == nil {
		r.err = errors.New("the page is missing or malformed: restore the metadata from a backup, or rebuild it from the brokers' disks")
	}
}

func (r *pageReader) number(least, most int64) int64 {
	value, size := binary.Varint(r.rest)
	if r.err != nil || size <= 0 || value < least || value > most {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func (r *pageReader) int32() int32 { return int32(r.number(math.MinInt32, math.MaxInt32)) }
func (r *pageReader) int64() int64 { return r.number(math.MinInt64, math.MaxInt64) }

func (r *pageReader) member() codec.Member { return codec.Member{ID: r.int32(), Epoch: r.int64()} }

func (r *pageReader) checkpoint() codec.Checkpoint {
	return codec.Checkpoint{Offset: r.int64(), Epoch: r.int32(), StartOffset: r.int64()}
}

func (r *pageReader) state() PartitionState {
	return PartitionState{
		Replicas:    readList(r, len(r.rest), (*pageReader).int32),
		Leader:      r.member(),
		LeaderEpoch: r.int32(),
		ISR:         readList(r, len(r.rest), (*pageReader).member),
		ISRVersion:  r.int32(),
		Elected:     r.checkpoint(),
		Offline:     r.offline(),
	}
}

func (r *pageReader) offline() string {
	switch length := r.number(sameReason, math.MaxInt32); {
	case length > int64(len(r.rest)):
		r.fail()
	case length != sameReason:
		r.reason, r.rest = string(r.rest[:length]), r.rest[length:]
	}
	return r.reason
}

func readList[T any](r *pageReader, most int, item func(*pageReader) T) []T {
	count := r.number(0, int64(min(most, len(r.rest))))
	if count == 0 {
		return nil
	}
	items := make([]T, count)
	for i := range items {
		items[i] = item(r)
	}
	return items
}

// ReadPages returns the entries of a topic's partitions from its pages of one kind.
func ReadPages[T any](nodes Nodes, record TopicRecord, pathOf func(codec.TopicID, int32) string, decode func(string, []byte) ([]T, error)) ([]T, error) {
	var entries []T
	for page := range pageCount(record.Partitions) {
		path := pathOf(record.ID, page)
		decoded, err := decode(path, nodes[path])
		if err != nil {
			return nil, err
		}
		wanted := min(PagePartitions, int(record.Partitions)-len(entries))
		if len(decoded) < wanted {
			return nil, unreadable(path, errors.New("the page lacks partitions that its topic has"))
		}
		entries = append(entries, decoded[:wanted]...)
	}
	return entries, nil
}
