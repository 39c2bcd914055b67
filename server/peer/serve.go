package peer

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// maxConnections is well above the three that each other broker needs.
const maxConnections = 256

func (n *Network) accept() {
	slots := make(chan struct{}, maxConnections)
	for n.ctx.Err() == nil {
		socket, err := n.config.Listener.Accept()
		if err != nil {
			pause(n.ctx, n.Cluster()) // Descriptors may come back.
			continue
		}
		select {
		case slots <- struct{}{}:
			n.tasks.Go(func() {
				defer func() { <-slots }()
				n.serve(socket)
			})
		default:
			socket.Close()
		}
	}
}

func (n *Network) serve(socket net.Conn) {
	ctx, cancel := context.WithCancel(n.ctx)
	c := n.newConn(ctx, cancel, socket)
	defer c.Close()
	from, err := n.greet(c)
	if err == nil {
		err = n.serveRequests(ctx, c, from)
	}
	if _, refused := errors.AsType[*errcode.Error](err); refused {
		n.config.Logger.Warn("refused a connection to the peer port", "remote", socket.RemoteAddr(), "error", err)
	}
}

func (n *Network) greet(c *conn) (from int32, err error) {
	kind, body, err := c.read(maxHelloBytes, c.timeout)
	if err != nil {
		return 0, err
	}
	hello, refusal := codec.ParseJSON[codec.PeerHello](body)
	if refusal == nil {
		refusal = n.checkHello(kind, hello)
	}
	reply := codec.AppendJSON(codec.AppendStatus(codec.BeginFrame(nil, kind, 0), refusal), codec.Empty{})
	return hello.From, errors.Join(refusal, c.send(reply))
}

func (n *Network) checkHello(kind codec.Type, hello codec.PeerHello) error {
	switch clusterID := n.Cluster().ClusterID; {
	case kind != codec.TypePeerHello:
		return unexpected(kind)
	case hello.ClusterID != clusterID || hello.To != n.config.BrokerID:
		return errcode.Errorf(errcode.InvalidRequest, "this is broker %d of cluster %s, not broker %d of cluster %.64q; check --peer-advertise",
			n.config.BrokerID, clusterID, hello.To, hello.ClusterID)
	}
	return nil
}

func unexpected(kind codec.Type) error {
	return errcode.Errorf(errcode.InvalidRequest, "message type %d does not belong here: this is the port between brokers, and clients use the --listen address", kind)
}

// serveRequests takes one request at a time, until the first Pull gives the
// connection over to replication.
func (n *Network) serveRequests(ctx context.Context, c *conn, from int32) error {
	for {
		kind, body, err := c.read(maxRequestBytes, 0)
		if err != nil {
			return err
		}
		switch kind {
		case codec.TypePull:
			return n.lead(ctx, c, from, body)
		case codec.TypeReport:
			err = n.serveReports(ctx, c, body)
		case codec.TypeProbe:
			err = serveJSON(c, kind, body, func(probes []codec.Probe) ([]codec.ProbeResult, error) {
				return n.probeHere(ctx, probes), nil
			})
		case codec.TypeControl:
			err = serveJSON(c, kind, body, func(request codec.ControlRequest) (codec.ControlReply, error) {
				ctx, cancel := context.WithTimeout(ctx, controlTimeout(&request))
				defer cancel()
				return n.node.Control(ctx, request)
			})
		default:
			err = unexpected(kind)
		}
		if err != nil {
			return err
		}
	}
}

// SyncView waits, for a bounded time, until the view has all that the store holds now.
func (n *Network) SyncView(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := n.node.Sync(ctx); err != nil {
		return errcode.Errorf(errcode.LeaderNotAvailable, "broker %d cannot read the cluster's state from ZooKeeper: %v", n.config.BrokerID, err)
	}
	return nil
}
