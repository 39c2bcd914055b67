package codec

import "github.com/echolog/echolog/internal/errcode"

// Types of a mirror, on the client port. The numbers are part of the protocol.
const (
	TypeMirrorAppend  Type = 80
	TypeMirrorOffsets Type = 81
	TypeReportMirror  Type = 82
	TypeListMirrors   Type = 83
)

const (
	// MaxMirrorOffsets bounds the offsets of one append, and so the empty batches for its gaps.
	MaxMirrorOffsets = 1 << 36
	// MaxMirrorBytes bounds the batches of one append, unless there is only one.
	MaxMirrorBytes = 2 << 20
)

// MirrorSpan makes a ProduceRequest a mirror's append. The request then has any number of batches,
// in order, which keep their offsets. They lie from From, where the log must end, up to Until,
// where it will. Offsets that no batch has become gaps.
type MirrorSpan struct {
	// Source must be the topic's setting mirror-of.
	Source      string
	From, Until int64
}

// AsksEnd reports whether the request stores nothing, and only asks where the copy ends.
func (s *MirrorSpan) AsksEnd() bool { return s.From == NoOffset && s.Until == NoOffset }

// AppendHead appends all of a mirror's append but its batches. The reply is that of a produce.
func (s *MirrorSpan) AppendHead(dst []byte, partition PartitionID, leaderEpoch int32) []byte {
	dst = appendString(appendInt32(appendPartitionID(dst, partition), leaderEpoch), s.Source)
	return appendInt64(appendInt64(dst, s.From), s.Until)
}

// ParseMirrorAppend returns a request whose Batch is a view of body.
func ParseMirrorAppend(body []byte) (ProduceRequest, error) {
	in := newReader(body)
	m := ProduceRequest{
		Partition: in.partitionID(), LeaderEpoch: in.Int32(), Acks: AcksAll,
		Mirror: &MirrorSpan{Source: in.string(), From: in.Int64(), Until: in.Int64()}, Batch: in.Rest(),
	}
	return m, in.finish("mirror's append")
}

func (s *MirrorSpan) check() error {
	if s.From < 0 || s.Until <= s.From || s.Until-s.From > MaxMirrorOffsets {
		return errcode.Errorf(errcode.InvalidRequest, "an append from offset %d until %d: give 1 to %d offsets, none of them negative", s.From, s.Until, int64(MaxMirrorOffsets))
	}
	return nil
}

// MirrorOffsetsRequest gives a group the offsets that it has on a mirror's source. The reply is Empty.
type MirrorOffsetsRequest struct {
	Group   string        `json:"group"`
	Offsets []GroupOffset `json:"offsets"`
}

// MirrorReport is how a mirror stands. It sends one to every broker, which answers with Empty.
type MirrorReport struct {
	// ID is the same for runs with the same source and flags. Run differs.
	ID  string `json:"id"`
	Run string `json:"run"`
	// Round counts the times that the run has read all groups' offsets.
	Round         int64  `json:"round"`
	Source        string `json:"source"`
	SourceCluster string `json:"source_cluster"`
	Follow        bool   `json:"follow"`
	Finished      bool   `json:"finished"`
	// AgeMillis is set by the broker that lists the report.
	AgeMillis int64 `json:"age_ms"`
	// Problem is what holds the mirror up now.
	Problem string `json:"problem,omitempty"`
	// Records and Bytes are what the run has copied.
	Records int64         `json:"records"`
	Bytes   int64         `json:"bytes"`
	Topics  []MirrorTopic `json:"topics"`
	Groups  []MirrorGroup `json:"groups"`
}

// MirrorTopic has offsets that are sums over a topic's partitions.
type MirrorTopic struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	SourceEnd  int64  `json:"source_end"`
	Copied     int64  `json:"copied"`
	Lag        int64  `json:"lag"`
	Problem    string `json:"problem,omitempty"`
	// Stopped says that the mirror has refused the topic, because of Problem.
	Stopped bool `json:"stopped,omitempty"`
}

// MirrorGroup says whether a group may move to the target.
type MirrorGroup struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// The states of a MirrorGroup.
const (
	// GroupActive has members on the source.
	GroupActive = "active"
	// GroupBehind has none, but the target lacks some of its offsets.
	GroupBehind = "behind"
	// GroupReady may start on the target.
	GroupReady = "ready"
	// GroupMoved has members on the target, or has committed there.
	GroupMoved = "moved"
)

// ListMirrorsReply answers an Empty request to any broker.
type ListMirrorsReply struct {
	Mirrors []MirrorReport `json:"mirrors"`
}
