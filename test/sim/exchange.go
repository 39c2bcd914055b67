package sim

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
)

// maxTries ends an exchange after some seconds, so that programs also go on with no answer.
const maxTries = 20

// A service runs on a broker, and replies at most once.
type service[Reply any] func(at *instance, reply func(Reply, error))

func blocking[Reply any](serve func(at *instance) (Reply, error)) service[Reply] {
	return func(at *instance, reply func(Reply, error)) { reply(serve(at)) }
}

// lateness is long enough for a few transactions to pass.
func (w *world) lateness() time.Duration {
	return w.upTo(pick(w, 20*time.Millisecond, 500*time.Millisecond, 3*time.Second))
}

// deliverCopies sends a request, and now and then a copy that reaches the leader of a later time. It returns how many.
func deliverCopies[Reply any](c *client, serve service[Reply], received func(Reply, error)) int {
	deliver := func() {
		c.request(func(at *instance) {
			serve(at, func(reply Reply, err error) { c.send(at.process, c.process, func() { received(reply, err) }) })
		})
	}
	if deliver(); !c.chance(c.repeatRate) {
		return 1
	}
	c.count("transactions: requests repeated late")
	c.after(c.lateness(), func() {
		c.refresh()
		deliver()
	})
	return 2
}

// exchange blocks until any copy of a request gets an answer that is not to be retried.
func exchange[Reply any](c *client, serve service[Reply]) (reply Reply, copies int, err error) {
	type answer struct {
		reply Reply
		err   error
	}
	answers := make(chan answer, 2*maxTries)
	for range maxTries {
		c.refresh()
		copies += deliverCopies(c, serve, func(reply Reply, err error) { answers <- answer{reply, err} })
		select {
		case a := <-answers:
			if code := errcode.Of(a.err); a.err == nil || !code.Retriable() && code != errcode.Internal {
				return a.reply, copies, a.err
			}
			time.Sleep(c.upTo(retryAfter))
		case <-time.After(2 * retryAfter):
		}
	}
	return reply, copies, errcode.TimedOut
}

// echo and groupEcho are what the transaction coordinator sees of its broker. They repeat some
// markers later, at whoever leads by then, as a deposed coordinator's slow calls would.
type echo struct {
	*broker.Broker
	cluster *cluster
}

func (e echo) WriteMarker(id codec.PartitionID, marker codec.Marker, done replica.Acknowledger) {
	e.Broker.WriteMarker(id, marker, done)
	e.cluster.repeatMarker(func(at *instance) { at.broker.WriteMarker(id, marker, acknowledger(func(int64, error) {})) })
}

type groupEcho struct {
	*group.Coordinator
	cluster *cluster
}

func (e groupEcho) EndOffsets(ctx context.Context, name string, marker codec.Marker) error {
	e.cluster.repeatMarker(func(at *instance) { _ = at.groups.EndOffsets(at.life, name, marker) }) // Nobody waits for it.
	return e.Coordinator.EndOffsets(ctx, name, marker)
}

func (c *cluster) repeatMarker(write func(at *instance)) {
	if !c.chance(c.repeatRate) {
		return
	}
	c.count("transactions: markers repeated late")
	c.nature.after(c.lateness(), func() {
		for _, m := range c.machines {
			if at := m.running; at != nil {
				at.after(0, func() {
					if at.broker != nil {
						write(at)
					}
				})
			}
		}
	})
}
