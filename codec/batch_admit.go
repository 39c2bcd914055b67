package codec

import (
	"fmt"
	"math"

	"github.com/echolog/echolog/internal/errcode"
)

const (
	transactionalAttribute = 1 << 4
	controlAttribute       = 1 << 5
)

// noTimestamp is the timestamp of a record that has none.
const noTimestamp = -1

// maxRecordErrors bounds a refusal, whose text may be far larger than the records.
const maxRecordErrors = 100

// Admission is what a topic asks of a producer's batch.
type Admission struct {
	MaxInflatedBytes int
	RequireKeys      bool
	// If BoundsTime, each timestamp must be from EarliestMillis to LatestMillis.
	BoundsTime                   bool
	EarliestMillis, LatestMillis int64
}

func (a *Admission) refusesTime(millis int64) bool {
	return a.BoundsTime && millis != noTimestamp && (millis < a.EarliestMillis || millis > a.LatestMillis)
}

// Admit is the broker's whole check of a producer's batch, after its size and CRC, so
// that nothing is stored which a consumer cannot read. Some clients send a
// wrong max timestamp, on which lookups by time rely: it is corrected in place.
// So is the claim to an append time, which only the leader gives.
func (b Batch) Admit(admission Admission) error {
	if err := b.admitHeader(); err != nil {
		return err
	}
	records := []byte(b[BatchHeaderBytes:])
	if b.Compression() != CompressionNone {
		scratch, err := inflate(b.Compression(), records, admission.MaxInflatedBytes, onlyPortable)
		if err != nil {
			return err
		}
		defer scratch.release()
		records = scratch.bytes
	}
	maxTimestamp, err := b.admitRecords(records, &admission)
	if err != nil {
		return err
	}
	if maxTimestamp != b.MaxTimestamp() || b.HasAppendTime() {
		b.putInt16(attributesAt, b.int16At(attributesAt)&^appendTimeAttribute)
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.seal()
	}
	return nil
}

func (b Batch) admitHeader() error {
	attributes, count := b.int16At(attributesAt), b.RecordCount()
	switch {
	case b.IsControl():
		return errcode.Errorf(errcode.InvalidRecord, "a batch is a control batch, which only a broker may write; end a transaction through its coordinator")
	case b.IsTransactional() && b.ProducerID() == NoProducer:
		return errcode.Errorf(errcode.InvalidRecord, "a transactional batch has no producer id; get one for the transactional id first")
	case attributes&^(compressionMask|appendTimeAttribute|transactionalAttribute) != 0:
		return errcode.Errorf(errcode.InvalidRecord, "a batch has the attributes %#x, and a producer may set only the compression and the transactional flag", uint16(attributes))
	case b.ProducerID() == MirrorProducer:
		return errcode.Errorf(errcode.InvalidRecord, "a batch has the producer id %d, which is kept for mirrors; get one from a broker", MirrorProducer)
	case count <= 0:
		return errcode.Errorf(errcode.InvalidRecord, "a batch claims %d records and needs at least one", count)
	case b.int32At(lastOffsetDeltaAt) != count-1:
		return errcode.Errorf(errcode.InvalidRecord, "a batch claims %d records and a last offset delta of %d", count, b.int32At(lastOffsetDeltaAt))
	case b.ProducerID() < NoProducer, b.ProducerID() != NoProducer && (b.ProducerEpoch() < 0 || b.BaseSequence() < 0):
		return errcode.Errorf(errcode.InvalidRecord, "a batch has producer id %d, epoch %d and sequence %d; with an id, none may be negative", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
	return nil
}

func (b Batch) admitRecords(records []byte, admission *Admission) (maxTimestamp int64, err error) {
	count, baseTimestamp := b.RecordCount(), b.int64At(baseTimestampAt)
	maxTimestamp = math.MinInt64
	var layout recordLayout
	var refusal *errcode.RecordsError
	for i := range count {
		switch {
		case !layout.parse(records):
			return 0, errcode.Errorf(errcode.InvalidRecord, "record %d of the %d that a batch claims is missing or malformed", i+1, count)
		case layout.offsetDelta != int(i):
			return 0, errcode.Errorf(errcode.InvalidRecord, "record %d of a batch has the offset delta %d; deltas count up from 0", i+1, layout.offsetDelta)
		case admission.RequireKeys && layout.key.size < 0:
			refusal = refuseRecord(refusal, i, errcode.InvalidRecord, func() string {
				return "has no key, and a compacted topic needs one on every record"
			})
		case admission.refusesTime(baseTimestamp + layout.timestampDelta):
			refusal = refuseRecord(refusal, i, errcode.InvalidTimestamp, func() string {
				return admission.describeTime(baseTimestamp + layout.timestampDelta)
			})
		}
		maxTimestamp = max(maxTimestamp, baseTimestamp+layout.timestampDelta)
		records = records[layout.end:]
	}
	if len(records) > 0 {
		return 0, errcode.Errorf(errcode.InvalidRecord, "a batch has %d bytes after the last of its %d records", len(records), count)
	}
	if refusal != nil {
		return 0, refusal
	}
	return maxTimestamp, nil
}

func (a *Admission) describeTime(millis int64) string {
	if millis < a.EarliestMillis {
		return fmt.Sprintf("has the timestamp %d, and the topic's timestamp-max-behind allows none before %d", millis, a.EarliestMillis)
	}
	return fmt.Sprintf("has the timestamp %d, and the topic's timestamp-max-ahead allows none after %d", millis, a.LatestMillis)
}

// refuseRecord adds a record to a refusal, which may be nil. As in Kafka, a bad
// timestamp decides the batch's code, wherever it is.
func refuseRecord(refusal *errcode.RecordsError, index int32, code errcode.Code, flaw func() string) *errcode.RecordsError {
	if refusal == nil {
		refusal = new(errcode.RecordsError)
	}
	if refusal.Err == nil || code == errcode.InvalidTimestamp && errcode.Of(refusal.Err) != code {
		refusal.Err = errcode.Errorf(code, "record %d of a batch %s", index+1, flaw())
	}
	if len(refusal.Records) < maxRecordErrors {
		refusal.Records = append(refusal.Records, errcode.RecordError{Index: index, Message: "the record " + flaw()})
	}
	return refusal
}
