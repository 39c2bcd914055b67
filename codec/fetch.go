package codec

import (
	"github.com/echolog/echolog/internal/errcode"
)

// MaxFetchPartitions bounds the partitions of one fetch.
const MaxFetchPartitions = 20_000

// FetchRequest reads committed batches from partitions that one broker leads.
type FetchRequest struct {
	// The reply waits up to MaxWaitMillis for MinBytes to be there.
	MaxWaitMillis int32
	MinBytes      int32
	// MaxBytes bounds the reply, except that its first batch is always whole.
	MaxBytes   int32
	Partitions []FetchPartition
	// Uncommitted reads open and aborted transactions too. AnyReplica lets a follower answer, and
	// makes a partition's MaxBytes of 0 ask only for its bounds. They travel as bits of a last byte,
	// which is left out if 0. The first release refuses that byte, and has no transactions or racks.
	Uncommitted, AnyReplica bool
	// Rack is that of a reader who wants to be told which replica to read from. It is not sent.
	Rack string
	// Raw leaves markers and aborted batches in, for the reader to pass over. It is not sent.
	Raw bool
	// Withheld has the reply tell only bounds and errors, since its reader is past a quota. It is not sent.
	Withheld bool
}

const (
	fetchUncommitted = 1 << iota
	fetchAnyReplica
)

// FetchPartition is one partition of a FetchRequest.
type FetchPartition struct {
	Partition   PartitionID
	LeaderEpoch int32
	Offset      int64
	MaxBytes    int32
}

// Append appends the request's body.
func (m *FetchRequest) Append(dst []byte) []byte {
	dst = appendInt32(appendInt32(appendInt32(dst, m.MaxWaitMillis), m.MinBytes), m.MaxBytes)
	dst = appendInt32(dst, int32(len(m.Partitions)))
	for _, p := range m.Partitions {
		dst = appendInt32(appendPartitionID(dst, p.Partition), p.LeaderEpoch)
		dst = appendInt32(appendInt64(dst, p.Offset), p.MaxBytes)
	}
	var flags byte
	if m.Uncommitted {
		flags |= fetchUncommitted
	}
	if m.AnyReplica {
		flags |= fetchAnyReplica
	}
	if flags != 0 {
		dst = append(dst, flags)
	}
	return dst
}

// ParseFetchRequest reads a request's body.
func ParseFetchRequest(body []byte) (FetchRequest, error) {
	in := newReader(body)
	m := FetchRequest{MaxWaitMillis: in.Int32(), MinBytes: in.Int32(), MaxBytes: in.Int32()}
	count := in.count(partitionIDBytes + 4 + 8 + 4)
	if count > MaxFetchPartitions {
		return m, errcode.Errorf(errcode.TooLarge, "a fetch names %d partitions and the limit is %d; split it", count, MaxFetchPartitions)
	}
	m.Partitions = make([]FetchPartition, count)
	for i := range m.Partitions {
		m.Partitions[i] = FetchPartition{Partition: in.partitionID(), LeaderEpoch: in.Int32(), Offset: in.Int64(), MaxBytes: in.Int32()}
	}
	if in.Len() == 1 && body[len(body)-1] != 0 && body[len(body)-1] <= fetchUncommitted|fetchAnyReplica {
		flags := in.Int8()
		m.Uncommitted, m.AnyReplica = flags&fetchUncommitted != 0, flags&fetchAnyReplica != 0
	}
	return m, in.finish("fetch request")
}

// Fetched is one partition of a fetch reply. A reply lists every partition of
// its request, in the request's order.
type Fetched struct {
	Partition PartitionID
	Err       error
	// StartOffset and HighWatermark are also set with OffsetOutOfRange.
	// Unless the request is Raw or Uncommitted, HighWatermark is the stable offset.
	StartOffset   int64
	HighWatermark int64
	// StableOffset is where the oldest open transaction begins, or else the high watermark. It is not sent.
	StableOffset int64
	// ReadFrom, unless 0, is the broker that a reader with a Rack is to ask instead. It is not sent.
	ReadFrom int32
	// Aborted has the aborted transactions of Batches, for a committed Raw read. It is not sent.
	Aborted []AbortedRange
	// Batches is whole batches, end to end, in one or more pieces that each
	// hold whole batches. The first may begin before the offset asked for.
	Batches [][]byte
}

// BatchBytes is the size of all pieces of Batches.
func (f *Fetched) BatchBytes() int {
	total := 0
	for _, piece := range f.Batches {
		total += len(piece)
	}
	return total
}

// AppendFetchReplyHead appends what lies between a reply's status and its
// batches. The caller then sends each partition's Batches, in order, uncopied.
func AppendFetchReplyHead(dst []byte, partitions []Fetched) []byte {
	dst = appendInt32(dst, int32(len(partitions)))
	for i := range partitions {
		p := &partitions[i]
		dst = AppendStatus(appendPartitionID(dst, p.Partition), p.Err)
		dst = appendInt32(appendInt64(appendInt64(dst, p.StartOffset), p.HighWatermark), int32(p.BatchBytes()))
	}
	return dst
}

// ParseFetchReply reads what follows a reply's status. Each Batches is empty
// or one view of body.
func ParseFetchReply(body []byte) ([]Fetched, error) {
	in := newReader(body)
	partitions := make([]Fetched, in.count(partitionIDBytes+4+8+8+4))
	batchBytes := make([]int, len(partitions))
	for i := range partitions {
		partitions[i] = Fetched{Partition: in.partitionID(), Err: in.status(), StartOffset: in.Int64(), HighWatermark: in.Int64()}
		batchBytes[i] = in.count(1)
	}
	for i, size := range batchBytes {
		if size > 0 {
			partitions[i].Batches = [][]byte{in.Take(size)}
		}
	}
	return partitions, in.finish("fetch reply")
}
