package mirror

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/buffer"
)

// heldReply charges a fetch's reply to the mirror's memory. It is one allocation, so all of it
// counts until its last run is answered.
type heldReply struct {
	budget     *buffer.Budget
	sizeBytes  int64
	references atomic.Int32
	// vacant says that the reply has no batch, though no limit or quota kept one out.
	vacant bool
}

func (m *Mirror) hold(response *kmsg.FetchResponse) *heldReply {
	h := &heldReply{budget: m.budget}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			h.sizeBytes += int64(len(topic.Partitions[i].RecordBatches))
		}
	}
	h.vacant = h.sizeBytes == 0 && response.ThrottleMillis == 0
	h.references.Store(1)
	h.budget.Add(h.sizeBytes)
	return h
}

func (h *heldReply) retain() { h.references.Add(1) }

func (h *heldReply) release() {
	if h.references.Add(-1) == 0 {
		h.budget.Add(-h.sizeBytes)
	}
}
