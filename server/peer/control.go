package peer

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// controlTimeout outlasts a controller's failover. A recovery reads a whole log.
func controlTimeout(request *codec.ControlRequest) time.Duration {
	if request.Recover != nil {
		return salvageTimeout
	}
	return 20 * time.Second
}

// Control takes a request to whichever broker is the controller. It may arrive
// more than once.
func (n *Network) Control(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout(&request))
	defer cancel()
	for {
		cluster := n.Cluster()
		reply, err := n.controlOnce(ctx, cluster, request)
		if refusal, answered := errors.AsType[*errcode.Error](err); err == nil || answered && refusal.Code != errcode.NotController {
			return reply, err
		}
		if pause(ctx, cluster); ctx.Err() != nil {
			return reply, errcode.Errorf(errcode.TimedOut, "no controller answered; check that ZooKeeper is up and that the brokers reach it and each other (last: %v)", err)
		}
	}
}

func (n *Network) controlOnce(ctx context.Context, cluster *Cluster, request codec.ControlRequest) (codec.ControlReply, error) {
	if cluster.Controller.ID == n.config.BrokerID {
		return n.node.Control(ctx, request)
	}
	c, err := n.dialController(ctx, cluster)
	if err != nil {
		return codec.ControlReply{}, err
	}
	defer c.Close()
	return callJSON[codec.ControlReply](c, codec.TypeControl, request, 0)
}

func (n *Network) dialController(ctx context.Context, cluster *Cluster) (*conn, error) {
	controller, live := cluster.Brokers[cluster.Controller.ID]
	if !live {
		return nil, errcode.Errorf(errcode.NotController, "no controller is elected")
	}
	return n.dial(ctx, controller)
}
