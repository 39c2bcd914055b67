package broker

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/peer"
)

// controlTimeout outlasts a controller's failover. A recovery reads a whole log.
func controlTimeout(request *codec.ControlRequest) time.Duration {
	if request.Recover != nil {
		return salvageTimeout
	}
	return 20 * time.Second
}

// callController takes a request to whichever broker is the controller. It may arrive
// more than once.
func (b *Broker) callController(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout(&request))
	defer cancel()
	for retry := (backoff{}); ; {
		cluster := b.Cluster()
		reply, err := b.controlOnce(ctx, cluster, request)
		if refusal, answered := errors.AsType[*errcode.Error](err); err == nil || answered && refusal.Code != errcode.NotController {
			return reply, err
		}
		if retry.wait(ctx, cluster.Replaced, retryPause); ctx.Err() != nil {
			return reply, errcode.Errorf(errcode.TimedOut, "no controller answered; check that ZooKeeper is up and that the brokers reach it and each other (last: %v)", err)
		}
	}
}

func (b *Broker) controlOnce(ctx context.Context, cluster *Cluster, request codec.ControlRequest) (codec.ControlReply, error) {
	if cluster.Controller.ID == b.config.Self.ID {
		return b.node.Load().Control(ctx, request)
	}
	c, err := b.dialController(ctx, cluster)
	if err != nil {
		return codec.ControlReply{}, err
	}
	defer c.Close()
	return c.Control(request)
}

func (b *Broker) dialController(ctx context.Context, cluster *Cluster) (*peer.Conn, error) {
	controller, live := cluster.Brokers[cluster.Controller.ID]
	if !live {
		return nil, errcode.Errorf(errcode.NotController, "no controller is elected")
	}
	// A controller that is cut off loses its role but not its registration, and closes no socket.
	return b.dialWhile(ctx, controller, func(now *Cluster) bool { return now.Controller == cluster.Controller })
}

// Control hands another broker's request to the controller on this one.
func (h peerHandler) Control(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout(&request))
	defer cancel()
	return h.broker.node.Load().Control(ctx, request)
}
