package codec

import "github.com/echolog/echolog/internal/errcode"

// Acks says what must have happened before a produce is answered.
type Acks int8

const (
	// AcksAll waits until the batch is synced on the ISR and checkpointed.
	AcksAll Acks = -1
	// AcksNone is answered only on failure.
	AcksNone Acks = 0
	// AcksLeader waits until the batch is synced on the leader.
	AcksLeader Acks = 1
)

// CheckAcks refuses a number that is none of the three.
func CheckAcks(acks int16) error {
	if acks < int16(AcksAll) || acks > int16(AcksLeader) {
		return errcode.Errorf(errcode.InvalidAcks, "acks is %d; use -1 (all), 0 or 1", acks)
	}
	return nil
}

const (
	// NoEpoch skips the leader epoch check in a request. As a log's last epoch,
	// it says that the log never held a record.
	NoEpoch int32 = -1
	// NoOffset stands where there is no offset to give.
	NoOffset int64 = -1
	// ProducerWindow is how many of a producer's latest batches a partition
	// remembers, and so how many a producer may have in flight to it.
	ProducerWindow = 32
)

// ProduceRequest appends one batch to one partition.
type ProduceRequest struct {
	Partition   PartitionID
	LeaderEpoch int32
	Acks        Acks
	// Batch is the rest of the frame. It is unchecked.
	Batch []byte
	// OldestInFlight says that the producer has had its answer to all earlier batches. A partition
	// that never stored one of them then takes any sequence. It is not sent.
	OldestInFlight bool
	// Enlists lets a transactional batch add its partition to the transaction. It is not sent.
	Enlists bool
	// Transaction is the number of the transaction for which the coordinator has verified
	// the batch, or 0. A batch without one can only join an open transaction. It is not sent.
	Transaction int64
	// Mirror is set for a mirror's append, which is a message of its own.
	Mirror *MirrorSpan
}

// AppendHead appends all but the batch, which the caller sends from where it lies.
func (m *ProduceRequest) AppendHead(dst []byte) []byte {
	return append(appendInt32(appendPartitionID(dst, m.Partition), m.LeaderEpoch), byte(m.Acks))
}

// ParseProduceRequest returns a request whose Batch is a view of body.
func ParseProduceRequest(body []byte) (ProduceRequest, error) {
	in := newReader(body)
	m := ProduceRequest{Partition: in.partitionID(), LeaderEpoch: in.Int32(), Acks: Acks(in.Int8()), Batch: in.Rest()}
	return m, in.finish("produce request")
}

// AppendProduceReply appends the status and the offset of the batch's first
// record, which is NoOffset on failure.
func AppendProduceReply(dst []byte, baseOffset int64, err error) []byte {
	if err != nil {
		baseOffset = NoOffset
	}
	return appendInt64(AppendStatus(dst, err), baseOffset)
}

// ParseProduceReply reads a whole reply body, status included.
func ParseProduceReply(body []byte) (baseOffset int64, err error) {
	in := newReader(body)
	if err := in.status(); err != nil {
		return NoOffset, err
	}
	baseOffset = in.Int64()
	if err := in.finish("produce reply"); err != nil {
		return NoOffset, err
	}
	return baseOffset, nil
}
