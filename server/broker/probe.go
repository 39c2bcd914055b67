package broker

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta"
)

const (
	// stragglerTime is how long the results at hand wait for a slow writer's.
	stragglerTime  = 250 * time.Millisecond
	probeTimeout   = 5 * time.Second
	salvageTimeout = 30 * time.Minute
)

// probe asks a broker, which may be this one, where its logs stand. It leaves
// out those that the broker does not know yet, or that are slow to answer.
func (b *Broker) probe(ctx context.Context, to zkmeta.Broker, probes []codec.Probe) ([]codec.ProbeResult, error) {
	if b.Cluster() == nil {
		return nil, nil
	}
	if to.ID == b.config.Self.ID {
		return peerHandler{b}.Probe(ctx, probes)
	}
	c, err := b.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Probe(probes)
}

// Probe asks this broker's replicas. One of no partition is a ping.
func (h peerHandler) Probe(ctx context.Context, probes []codec.Probe) ([]codec.ProbeResult, error) {
	if len(probes) == 1 && probes[0].Salvage != codec.SalvageNone {
		return h.broker.recoverReplica(ctx, probes[0])
	}
	if len(probes) == 0 && !h.broker.Leased() {
		return nil, errcode.Errorf(errcode.NotLeader, "broker %d has lost touch with ZooKeeper", h.broker.config.Self.ID)
	}
	arrivals := make(chan codec.ProbeResult, len(probes))
	asked := 0
	partitions := h.broker.Cluster().Partitions
	for _, probe := range probes {
		if p := partitions[probe.Partition]; p != nil {
			p.Probe(probe, func(result codec.ProbeResult) { arrivals <- result })
			asked++
		}
	}
	patience := time.NewTimer(probeTimeout)
	defer patience.Stop()
	results := make([]codec.ProbeResult, 0, asked)
	for len(results) < asked {
		select {
		case result := <-arrivals:
			results = append(results, result)
			patience.Reset(stragglerTime)
		case <-patience.C:
			return results, nil
		case <-ctx.Done():
			return results, nil
		}
	}
	return results, nil
}
