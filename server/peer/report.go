package peer

import (
	"context"
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
)

// reporter sends this broker's reports to the controller, over a connection of
// their own. One group is in flight at a time, and the next gathers meanwhile.
type reporter struct {
	network *Network
	conn    *conn
	to      codec.Member
	frame   []byte
	// warned is set from a failure until the next confirmation.
	warned bool
}

func (n *Network) sendReports() {
	r := reporter{network: n}
	defer r.hangUp()
	for ready := n.reports.take(n.ctx, nil); ready != nil; ready = n.reports.take(n.ctx, ready) {
		cluster := n.Cluster()
		confirmations, err := r.send(cluster, takeReports(ready))
		if err != nil {
			r.hangUp()
			r.warnOnce(cluster, err)
			pause(n.ctx, cluster)
			for _, p := range ready {
				n.reports.add(p)
			}
		}
		for _, confirmation := range confirmations {
			r.warned = false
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

func (r *reporter) send(cluster *Cluster, reports []codec.Report) ([]codec.Confirmation, error) {
	n := r.network
	switch {
	case len(reports) == 0:
		return nil, nil
	case cluster.Controller.ID == n.config.BrokerID:
		return n.reportHere(n.ctx, reports)
	case r.conn == nil || r.to != cluster.Controller:
		r.hangUp()
		c, err := n.dialController(n.ctx, cluster)
		if err != nil {
			return nil, err
		}
		r.conn, r.to = c, cluster.Controller
	}
	r.frame = codec.AppendReports(codec.BeginFrame(r.frame[:0], codec.TypeReport, 0), reports)
	body, err := r.conn.call(r.frame, r.conn.timeout)
	if err != nil {
		return nil, err
	}
	return codec.ParseConfirmations(body)
}

// warnOnce says why commits have stopped. A change of controller is no news.
func (r *reporter) warnOnce(cluster *Cluster, err error) {
	if !r.warned && r.network.ctx.Err() == nil && !errors.Is(err, errcode.NotController) {
		r.warned = true
		r.network.config.Logger.Warn("cannot reach the controller, so nothing commits here; if this lasts, check its --peer-advertise and the network",
			"controller", cluster.Controller.ID, "error", err)
	}
}

func (r *reporter) hangUp() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

func (n *Network) serveReports(ctx context.Context, c *conn, body []byte) error {
	reports, err := codec.ParseReports(body)
	if err != nil {
		return err
	}
	confirmations, err := n.reportHere(ctx, reports)
	return c.send(codec.AppendConfirmations(codec.AppendStatus(codec.BeginFrame(nil, codec.TypeReport, 0), err), confirmations))
}

// reportHere hands reports to the controller on this broker.
func (n *Network) reportHere(ctx context.Context, reports []codec.Report) ([]codec.Confirmation, error) {
	type outcome struct {
		confirmations []codec.Confirmation
		err           error
	}
	done := make(chan outcome, 1)
	n.node.Report(reports, func(confirmations []codec.Confirmation, err error) { done <- outcome{confirmations, err} })
	select {
	case outcome := <-done:
		return outcome.confirmations, outcome.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
