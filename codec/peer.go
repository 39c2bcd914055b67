package codec

import (
	"encoding/binary"

	"github.com/echolog/echolog/internal/feature"
)

// The versions of the peer protocol. Two brokers use the highest that both speak.
const (
	// PeerVersionFirst is the framing of the greeting, whatever follows it.
	PeerVersionFirst uint8 = 1
	// PeerVersionChecked demands a checksum in every frame.
	PeerVersionChecked uint8 = 2
	// PeerVersionRanges has the requests by which replicas mend and compare their logs.
	PeerVersionRanges = PeerVersionChecked
	// PeerVersionQuiescence has the answer that quiesces a Pull.
	PeerVersionQuiescence uint8 = 3
	// PeerVersionCleaned has the cleaned offset in a Pull.
	PeerVersionCleaned = PeerVersionQuiescence
	PeerVersionLatest  = PeerVersionQuiescence
)

// PeerProtocol is the range of versions that a broker speaks with another.
var PeerProtocol = feature.Protocol{Name: "peer protocol", Oldest: PeerVersionFirst, Newest: PeerVersionLatest}

// PeerHello is the first request on a peer connection. A version of 0 means the first.
type PeerHello struct {
	ClusterID  string `json:"cluster_id"`
	From       int32  `json:"from"`
	To         int32  `json:"to"`
	MinVersion uint8  `json:"min_version,omitempty"`
	MaxVersion uint8  `json:"max_version,omitempty"`
}

// PeerWelcome answers a PeerHello with the version that the connection uses.
type PeerWelcome struct {
	Version uint8 `json:"version,omitempty"`
}

// LogEnd is where a log ends, and the leader epoch of its last record. Two
// logs with the same LogEnd hold the same records.
type LogEnd struct {
	Offset int64
	Epoch  int32
}

// Pull is a follower's request for batches, and its ack. It has no reply of its
// own: the leader sends a Pulled when it has something to say, once per Round.
type Pull struct {
	Partition   PartitionID
	Follower    Member
	LeaderEpoch int32
	// Sequence rises with each Pull, so that a late one is known.
	Sequence int64
	// Round rises when the follower wants an answer. A Pull that only acks repeats it.
	Round        int64
	From         LogEnd
	SyncedOffset int64
	// CopyMark is the PurgedOffset of the Restart that began this copy of the
	// log, if that was in this leader epoch.
	CopyMark int64
	// CleanedOffset is how far compaction has come in the follower's log. It is left out
	// if 0, and is only for PeerVersionCleaned.
	CleanedOffset int64
	// HasReaders asks for an answer at each commit. It travels as a last byte, which is left out
	// if false, and is only for PeerVersionChecked.
	HasReaders bool
	// MayQuiesce does not travel: the leader sets it for a follower of PeerVersionQuiescence.
	MayQuiesce bool
}

// Verdict is what a leader makes of a follower's log.
type Verdict int8

const (
	// Extend says that the log is a prefix of the leader's, and brings what follows.
	Extend Verdict = iota
	// Cut says that the leader's log has no more of the epochs up to At.Epoch than At.Offset.
	Cut
	// Restart says that the log cannot be continued, and begins again from At.
	Restart
	// Quiesce is an Extend with no batches that leaves the Round open, and ends its heartbeats.
	Quiesce
)

// Extends reports whether the follower's log was taken for a prefix of the leader's.
func (v Verdict) Extends() bool { return v == Extend || v == Quiesce }

// Pulled answers the Pull that had the same From.
type Pulled struct {
	Partition   PartitionID
	LeaderEpoch int32
	From        LogEnd
	Verdict     Verdict
	At          LogEnd
	Committed   Checkpoint
	// PurgedOffset is where the leader's log may have lost tombstones up to.
	PurgedOffset int64
	// Producers is the producer state at At, in a Restart.
	Producers []byte
	// Batches is the rest of the frame, in an Extend.
	Batches []byte
}

// Append appends the Pull's body.
func (m *Pull) Append(dst []byte) []byte {
	dst = appendInt32(appendMember(appendPartitionID(dst, m.Partition), m.Follower), m.LeaderEpoch)
	dst = appendLogEnd(appendInt64(appendInt64(dst, m.Sequence), m.Round), m.From)
	if dst = appendInt64(appendInt64(dst, m.SyncedOffset), m.CopyMark); m.CleanedOffset != 0 {
		dst = appendInt64(dst, m.CleanedOffset)
	}
	if m.HasReaders {
		dst = appendBool(dst, true)
	}
	return dst
}

// ParsePull reads a Pull's body.
func ParsePull(body []byte) (Pull, error) {
	in := newReader(body)
	m := Pull{
		Partition: in.partitionID(), Follower: in.member(), LeaderEpoch: in.Int32(),
		Sequence: in.Int64(), Round: in.Int64(), From: in.logEnd(),
		SyncedOffset: in.Int64(), CopyMark: in.Int64(),
	}
	if rest := body[len(body)-in.Len():]; len(rest) >= 8 && binary.BigEndian.Uint64(rest) != 0 {
		m.CleanedOffset = in.Int64()
	}
	if in.Len() == 1 && body[len(body)-1] == 1 {
		m.HasReaders = in.Bool()
	}
	return m, in.finish("pull")
}

// AppendHead appends all but the batches, which the caller sends from where they lie.
func (m *Pulled) AppendHead(dst []byte) []byte {
	dst = appendLogEnd(appendInt32(appendPartitionID(dst, m.Partition), m.LeaderEpoch), m.From)
	dst = appendCheckpoint(appendLogEnd(append(dst, byte(m.Verdict)), m.At), m.Committed)
	return appendBytes(appendInt64(dst, m.PurgedOffset), m.Producers)
}

// ParsePulled returns a Pulled whose slices are views of body.
func ParsePulled(body []byte) (Pulled, error) {
	in := newReader(body)
	m := Pulled{
		Partition: in.partitionID(), LeaderEpoch: in.Int32(), From: in.logEnd(),
		Verdict: Verdict(in.Int8()), At: in.logEnd(), Committed: in.checkpoint(),
		PurgedOffset: in.Int64(), Producers: in.bytes(), Batches: in.Rest(),
	}
	return m, in.finish("pull answer")
}

const (
	memberBytes     = 4 + 8
	checkpointBytes = 8 + 4 + 8
)

// AppendReports appends the body of a report request.
func AppendReports(dst []byte, reports []Report) []byte {
	dst = appendInt32(dst, int32(len(reports)))
	for i := range reports {
		m := &reports[i]
		dst = appendInt32(appendMember(appendPartitionID(dst, m.Partition), m.Leader), m.LeaderEpoch)
		dst = appendMembers(appendCheckpoint(dst, m.Watermark), m.ProposedISR)
		dst = appendBool(appendInt32(dst, m.ISRVersion), m.Resign)
	}
	return dst
}

// ParseReports reads the body of a report request.
func ParseReports(body []byte) ([]Report, error) {
	in := newReader(body)
	reports := make([]Report, in.count(partitionIDBytes+memberBytes+4+checkpointBytes+4+4+1))
	for i := range reports {
		reports[i] = Report{
			Partition: in.partitionID(), Leader: in.member(), LeaderEpoch: in.Int32(),
			Watermark: in.checkpoint(), ProposedISR: in.members(), ISRVersion: in.Int32(), Resign: in.Bool(),
		}
	}
	return reports, in.finish("report")
}

// AppendConfirmations appends what follows the status of a report's reply.
func AppendConfirmations(dst []byte, confirmations []Confirmation) []byte {
	dst = appendInt32(dst, int32(len(confirmations)))
	for i := range confirmations {
		m := &confirmations[i]
		dst = appendCheckpoint(appendInt32(appendPartitionID(dst, m.Partition), m.LeaderEpoch), m.Checkpoint)
		dst = appendInt32(appendMembers(dst, m.ISR), m.ISRVersion)
	}
	return dst
}

// ParseConfirmations reads what follows the status of a report's reply.
func ParseConfirmations(body []byte) ([]Confirmation, error) {
	in := newReader(body)
	confirmations := make([]Confirmation, in.count(partitionIDBytes+4+checkpointBytes+4+4))
	for i := range confirmations {
		confirmations[i] = Confirmation{
			Partition: in.partitionID(), LeaderEpoch: in.Int32(), Checkpoint: in.checkpoint(),
			ISR: in.members(), ISRVersion: in.Int32(),
		}
	}
	return confirmations, in.finish("confirmation")
}

func (r *reader) member() Member { return Member{ID: r.Int32(), Epoch: r.Int64()} }
func (r *reader) logEnd() LogEnd { return LogEnd{Offset: r.Int64(), Epoch: r.Int32()} }

func (r *reader) checkpoint() Checkpoint {
	return Checkpoint{Offset: r.Int64(), Epoch: r.Int32(), StartOffset: r.Int64()}
}

func (r *reader) members() []Member {
	var members []Member
	for range r.count(memberBytes) {
		members = append(members, r.member())
	}
	return members
}

func appendMember(dst []byte, m Member) []byte { return appendInt64(appendInt32(dst, m.ID), m.Epoch) }
func appendLogEnd(dst []byte, e LogEnd) []byte {
	return appendInt32(appendInt64(dst, e.Offset), e.Epoch)
}

func appendCheckpoint(dst []byte, c Checkpoint) []byte {
	return appendInt64(appendInt32(appendInt64(dst, c.Offset), c.Epoch), c.StartOffset)
}

func appendMembers(dst []byte, members []Member) []byte {
	dst = appendInt32(dst, int32(len(members)))
	for _, member := range members {
		dst = appendMember(dst, member)
	}
	return dst
}
