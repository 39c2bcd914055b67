package broker

import (
	"context"
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/peer"
)

// reporter sends this broker's reports to the controller, over a connection of
// their own. One group is in flight at a time, and the next gathers meanwhile.
type reporter struct {
	broker *Broker
	conn   *peer.Conn
	to     codec.Member
	// warned is set from a failure until the next confirmation.
	warned bool
}

func (b *Broker) sendReports(ctx context.Context, reports *readyQueue) {
	r := reporter{broker: b}
	defer r.hangUp()
	var retry backoff
	for ready := reports.take(ctx, nil); ready != nil; ready = reports.take(ctx, ready) {
		cluster := b.Cluster()
		confirmations, err := r.send(ctx, cluster, takeReports(ready))
		if err != nil {
			r.hangUp()
			r.warnOnce(ctx, cluster, err)
			if retry.wait(ctx, cluster.Replaced, retryPause); b.Cluster().Controller != cluster.Controller {
				retry = backoff{}
			}
			for _, p := range ready {
				reports.add(p)
			}
		}
		for _, confirmation := range confirmations {
			r.warned, retry = false, backoff{}
			if p := cluster.Partitions[confirmation.Partition]; p != nil {
				p.Confirm(confirmation)
			}
		}
	}
}

func takeReports(ready []*replica.Partition) []codec.Report {
	reports := make([]codec.Report, 0, len(ready))
	for _, p := range ready {
		if report, unconfirmed := p.TakeReport(); unconfirmed {
			reports = append(reports, report)
		}
	}
	return reports
}

func (r *reporter) send(ctx context.Context, cluster *Cluster, reports []codec.Report) ([]codec.Confirmation, error) {
	switch {
	case len(reports) == 0:
		return nil, nil
	case cluster.Controller.ID == r.broker.config.Self.ID:
		return peerHandler{r.broker}.Report(ctx, reports)
	case r.conn == nil || r.to != cluster.Controller:
		r.hangUp()
		c, err := r.broker.dialController(ctx, cluster)
		if err != nil {
			return nil, err
		}
		r.conn, r.to = c, cluster.Controller
	}
	return r.conn.Report(reports)
}

// warnOnce says why commits have stopped. A change of controller is no news.
func (r *reporter) warnOnce(ctx context.Context, cluster *Cluster, err error) {
	if !r.warned && ctx.Err() == nil && !errors.Is(err, errcode.NotController) {
		r.warned = true
		r.broker.config.Logger.Warn("cannot reach the controller, so nothing commits here; if this lasts, check its --peer-advertise and the network",
			"controller", cluster.Controller.ID, "error", err)
	}
}

func (r *reporter) hangUp() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

// Report hands reports to the controller on this broker.
func (h peerHandler) Report(ctx context.Context, reports []codec.Report) ([]codec.Confirmation, error) {
	type outcome struct {
		confirmations []codec.Confirmation
		err           error
	}
	done := make(chan outcome, 1)
	h.broker.node.Load().Report(reports, func(confirmations []codec.Confirmation, err error) { done <- outcome{confirmations, err} })
	select {
	case outcome := <-done:
		return outcome.confirmations, outcome.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
