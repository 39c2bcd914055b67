package replica

import (
	"math"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// minInflationLimitBytes is what a batch may inflate to, unless max-batch-bytes is higher.
// It is that setting's default, so a topic that lowers it needs no more memory than others.
const minInflationLimitBytes = 16 << 20

// checkProduce runs on the caller's goroutine, while the bytes are in the
// processor's cache, so no sender's batches can keep the writer from the others'.
func checkProduce(request *codec.ProduceRequest, settings *settings.Values, now func() time.Time) (codec.Batch, error) {
	if err := codec.CheckAcks(int16(request.Acks)); err != nil {
		return nil, err
	}
	if len(request.Batch) > int(settings.MaxBatchBytes) {
		return nil, errcode.Errorf(errcode.TooLarge, "a batch of %d bytes is above the topic's max-batch-bytes of %d; send less, or raise that setting",
			len(request.Batch), settings.MaxBatchBytes)
	}
	batch, rest, err := codec.NextBatch(request.Batch)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, errcode.Errorf(errcode.InvalidRecord, "%d bytes follow the batch; send one batch per partition and request", len(rest))
	}
	if err := batch.CheckCRC(); err != nil {
		return nil, err
	}
	return batch, batch.Admit(admissionOf(settings, now))
}

func admissionOf(settings *settings.Values, now func() time.Time) codec.Admission {
	admission := codec.Admission{MaxInflatedBytes: max(int(settings.MaxBatchBytes), minInflationLimitBytes), RequireKeys: settings.Compact}
	before, after := settings.TimestampBefore, settings.TimestampAfter
	if settings.LogAppendTime || !before.Limited && !after.Limited {
		return admission
	}
	nowMillis := now().UnixMilli()
	admission.BoundsTime, admission.EarliestMillis, admission.LatestMillis = true, math.MinInt64, math.MaxInt64
	if before.Limited {
		admission.EarliestMillis = nowMillis - before.Millis
	}
	if after.Limited {
		admission.LatestMillis = nowMillis + min(after.Millis, math.MaxInt64-nowMillis)
	}
	return admission
}
