package tree

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/decode"
	"github.com/echolog/echolog/internal/feature"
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

var (
	checkpointsFormat = feature.NewFormat("page of checkpoints", feature.Level1)
	statesFormat      = feature.NewFormat("page of states", feature.Level1, feature.Level2)
)

// EncodeCheckpoints returns a page of at most PagePartitions checkpoints.
func EncodeCheckpoints(checkpoints []codec.Checkpoint) []byte {
	page := appendNumbers(make([]byte, 0, 4+12*len(checkpoints)), 1, int64(len(checkpoints)))
	for _, checkpoint := range checkpoints {
		page = appendCheckpoint(page, checkpoint)
	}
	return page
}

// EncodeStates returns a page of at most PagePartitions states.
func EncodeStates(states []PartitionState) []byte {
	var version int64 = 1
	if slices.ContainsFunc(states, hasMoved) {
		version = versionWithMoves
	}
	page := appendNumbers(make([]byte, 0, 4+48*len(states)), version, int64(len(states)))
	reason := ""
	for _, state := range states {
		page = appendBrokers(page, state.Replicas)
		page = appendNumbers(page, int64(state.Leader.ID), state.Leader.Epoch, int64(state.LeaderEpoch), int64(len(state.ISR)))
		for _, member := range state.ISR {
			page = appendNumbers(page, int64(member.ID), member.Epoch)
		}
		page = appendCheckpoint(appendNumbers(page, int64(state.ISRVersion)), state.Elected)
		if state.Offline == reason {
			page = appendNumbers(page, sameReason)
		} else {
			reason = state.Offline
			page = append(appendNumbers(page, int64(len(reason))), reason...)
		}
		if version == versionWithMoves {
			page = appendPlacement(page, &state)
		}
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
	return decodePage(path, data, checkpointsFormat, (*pageReader).checkpoint)
}

// DecodeStates reads a page of states. Errors are ErrUnreadable.
func DecodeStates(path string, data []byte) ([]PartitionState, error) {
	return decodePage(path, data, statesFormat, (*pageReader).state)
}

var errMalformedPage = errors.New("the page is missing or malformed: restore the metadata from a backup, or rebuild it from the brokers' disks")

func decodePage[T any](path string, data []byte, format feature.Format, entry func(*pageReader) T) ([]T, error) {
	r := &pageReader{Reader: decode.NewReader(data)}
	r.version = r.Varint32()
	err := format.Check(int64(r.version))
	if errors.Is(err, feature.ErrNewer) {
		return nil, unreadable(path, err)
	}
	r.Require(err == nil)
	entries := readList(r, PagePartitions, entry)
	if !r.Done() {
		return nil, unreadable(path, errMalformedPage)
	}
	return entries, nil
}

type pageReader struct {
	decode.Reader
	version int32
	// reason is that of the entry before.
	reason string
}

func (r *pageReader) member() codec.Member { return codec.Member{ID: r.Varint32(), Epoch: r.Varint()} }

func (r *pageReader) checkpoint() codec.Checkpoint {
	return codec.Checkpoint{Offset: r.Varint(), Epoch: r.Varint32(), StartOffset: r.Varint()}
}

func (r *pageReader) state() PartitionState {
	state := PartitionState{
		Replicas:    r.brokers(),
		Leader:      r.member(),
		LeaderEpoch: r.Varint32(),
		ISR:         readList(r, r.Len(), (*pageReader).member),
		ISRVersion:  r.Varint32(),
		Elected:     r.checkpoint(),
		Offline:     r.offline(),
	}
	if r.version == versionWithMoves {
		r.placement(&state)
	}
	return state
}

func (r *pageReader) offline() string {
	if length := r.Varint32(); length != sameReason {
		r.reason = string(r.Take(int(length)))
	}
	return r.reason
}

func readList[T any](r *pageReader, most int, item func(*pageReader) T) []T {
	count := r.Count(r.Varint(), 1)
	if count == 0 || !r.Require(count <= most) {
		return nil
	}
	items := make([]T, count)
	for i := range items {
		items[i] = item(r)
	}
	return items
}

// ReadPages returns the entries of a topic's partitions from its pages of one kind.
func ReadPages[T any](nodes Nodes, record TopicRecord, pathOf func(codec.TopicID, int32) string, parse func(string, []byte) ([]T, error)) ([]T, error) {
	var entries []T
	for page := range pageCount(record.Partitions) {
		path := pathOf(record.ID, page)
		decoded, err := parse(path, nodes[path])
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
