package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// A fault breaks the cluster while the load runs, and puts right what it broke.
type fault func(r *run, ctx context.Context, l *load) error

// underLoad requires writes to flow before the fault and after it, then checks every record.
func underLoad(inject fault) func(*run, context.Context) error {
	return func(r *run, ctx context.Context) error {
		if err := r.createTopic(ctx, loadPartitions); err != nil {
			return err
		}
		r.say("created topic %s with %d partitions, 3 replicas and min-isr 2", r.topic, loadPartitions)
		// A client's error ends ctx, and with it whatever step is waiting.
		ctx, l := r.startLoad(ctx)
		defer l.abort()

		if err := l.awaitProgress(ctx, "before the fault"); err != nil {
			return err
		}
		if err := inject(r, ctx, l); err != nil {
			return err
		}
		if err := r.awaitHealthy(ctx); err != nil {
			return err
		}
		if err := l.awaitProgress(ctx, "with every ISR full again"); err != nil {
			return err
		}
		if err := l.finish(ctx); err != nil {
			return err
		}
		return r.verify(ctx)
	}
}

func (r *run) kill(ctx context.Context, role string, ids ...int32) error {
	if err := r.cluster.Kill(ctx, ids...); err != nil {
		return err
	}
	r.say("killed %s, %s, with SIGKILL", role, nameBrokers(ids))
	return nil
}

func (r *run) start(ctx context.Context, ids ...int32) error {
	if err := r.cluster.Start(ctx, ids...); err != nil {
		return err
	}
	r.say("restarted %s", nameBrokers(ids))
	return nil
}

func nameBrokers(ids []int32) string {
	if len(ids) == 1 {
		return fmt.Sprint("broker ", ids[0])
	}
	return fmt.Sprint("brokers ", ids)
}

// awaitFailover requires the other two brokers to carry on without the leader.
func (r *run) awaitFailover(ctx context.Context, l *load, before client.Partition) error {
	if _, err := r.awaitNewLeader(ctx, before); err != nil {
		return err
	}
	return l.awaitProgress(ctx, fmt.Sprint("without broker ", before.Leader))
}

func (r *run) killController(ctx context.Context, l *load) error {
	former, err := r.awaitController(ctx, client.NoBroker)
	if err != nil {
		return err
	}
	if err := r.kill(ctx, "the controller", former); err != nil {
		return err
	}
	controller, err := r.awaitController(ctx, former)
	if err != nil {
		return err
	}
	r.say("new controller: broker %d", controller)
	if err := l.awaitProgress(ctx, fmt.Sprint("without broker ", former)); err != nil {
		return err
	}
	return r.start(ctx, former)
}

func (r *run) pauseLeader(ctx context.Context, l *load) error {
	return r.silenceLeader(ctx, l, "frozen", r.cluster.Pause, r.cluster.Resume)
}

func (r *run) isolateLeader(ctx context.Context, l *load) error {
	return r.silenceLeader(ctx, l, "cut off", r.cluster.Isolate, r.cluster.Reconnect)
}

// silenceLeader lets a leader be replaced behind its back, and then come back.
func (r *run) silenceLeader(ctx context.Context, l *load, state string, silence, restore func(context.Context, int32) error) error {
	before, err := r.awaitFullISR(ctx)
	if err != nil {
		return err
	}
	if err := silence(ctx, before.Leader); err != nil {
		return err
	}
	r.say("the leader, broker %d, is %s", before.Leader, state)
	if err := r.awaitFailover(ctx, l, before); err != nil {
		return err
	}
	if err := restore(ctx, before.Leader); err != nil {
		return err
	}
	r.say("broker %d is no longer %s", before.Leader, state)
	return nil
}

func (r *run) restartZooKeeper(ctx context.Context, _ *load) error {
	if err := r.cluster.KillZooKeeper(ctx); err != nil {
		return err
	}
	outage := r.cluster.SessionTimeout() + time.Second
	r.say("killed ZooKeeper with SIGKILL; it stays down for %v, so that every lease lapses", outage)
	if err := harness.Sleep(ctx, outage); err != nil {
		return err
	}
	if err := r.cluster.StartZooKeeper(ctx); err != nil {
		return err
	}
	r.say("restarted ZooKeeper")
	return nil
}

func (r *run) killAll(ctx context.Context, _ *load) error {
	if err := r.kill(ctx, "the whole cluster", brokerIDs...); err != nil {
		return err
	}
	return r.start(ctx, brokerIDs...)
}

// wipeLeader brings the broker back at once, while ZooKeeper still lists its former self as the leader.
func (r *run) wipeLeader(ctx context.Context, _ *load) error {
	before, err := r.awaitFullISR(ctx)
	if err != nil {
		return err
	}
	if err := r.kill(ctx, "the leader", before.Leader); err != nil {
		return err
	}
	address, err := r.cluster.Replace(ctx, before.Leader)
	if err != nil {
		return err
	}
	r.say("wiped the disk of broker %d and moved it to %s", before.Leader, address)
	return r.start(ctx, before.Leader)
}

func (r *run) rollingRestart(ctx context.Context, l *load) error {
	for _, id := range brokerIDs {
		if err := r.cluster.Terminate(ctx, id); err != nil {
			return err
		}
		r.say("stopped broker %d with SIGTERM: exit status 0", id)
		if err := l.awaitProgress(ctx, fmt.Sprint("without broker ", id)); err != nil {
			return err
		}
		if err := r.start(ctx, id); err != nil {
			return err
		}
		if err := r.awaitHealthy(ctx); err != nil {
			return err
		}
	}
	return nil
}
