package codec

import (
	"bytes"
	"cmp"

	"github.com/echolog/echolog/internal/errcode"
)

// Participant is a group if Group is set, and else a partition.
type Participant struct {
	Partition PartitionID `json:"partition,omitzero"`
	Group     string      `json:"group,omitempty"`
}

// Compare puts partitions before groups.
func (p Participant) Compare(other Participant) int {
	return cmp.Or(cmp.Compare(p.Group, other.Group),
		bytes.Compare(p.Partition.Topic[:], other.Partition.Topic[:]), cmp.Compare(p.Partition.Index, other.Partition.Index))
}

// EnlistRequest asks a coordinator whether participants belong to a producer's open
// transaction. A batch names no transactional id, so that may be empty.
type EnlistRequest struct {
	TransactionRef
	Participants []Participant `json:"participants"`
	// Add makes them belong.
	Add bool `json:"add,omitempty"`
}

// EnlistReply has the number of the transaction.
type EnlistReply struct {
	Number int64 `json:"number"`
	// TransactionalID answers a request with no participants, which changes nothing.
	TransactionalID string `json:"transactional_id,omitempty"`
}

// MarkRequest brings a marker to the participants that one broker leads.
type MarkRequest struct {
	Marker Marker        `json:"marker"`
	To     []Participant `json:"to"`
}

// MarkReply has a code for each participant. OK says that its marker is committed.
type MarkReply struct {
	Codes []errcode.Code `json:"codes"`
}

// Suspect is a transaction that has been open in a participant for long.
type Suspect struct {
	Participant
	ProducerID    int64 `json:"producer_id"`
	ProducerEpoch int16 `json:"producer_epoch"`
}

// ClaimRequest asks the coordinator of one partition about suspects, all of which map to that.
type ClaimRequest struct {
	Suspects []Suspect `json:"suspects"`
}

// ClaimReply says of each suspect whether the coordinator is going to end it.
type ClaimReply struct {
	Claimed []bool `json:"claimed"`
}
