package sim

import (
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

type fault struct {
	name string
	// strike reports whether the fault took place.
	strike func(c *cluster, m *machine) bool
}

func always(strike func(c *cluster, m *machine)) func(*cluster, *machine) bool {
	return func(c *cluster, m *machine) bool {
		strike(c, m)
		return true
	}
}

func ifRunning(strike func(c *cluster, in *instance)) func(*cluster, *machine) bool {
	return func(c *cluster, m *machine) bool {
		in := m.running
		if in != nil {
			strike(c, in)
		}
		return in != nil
	}
}

func inCluster(strike func(c *cluster, m *machine)) func(*cluster, *machine) bool {
	return func(c *cluster, m *machine) bool { return !c.alone() && always(strike)(c, m) }
}

var faults = []fault{
	{"power loss", always(func(_ *cluster, m *machine) { m.losePower() })},
	{"kill", always(func(_ *cluster, m *machine) { m.kill() })},
	{"crash inside a disk operation", always(func(c *cluster, m *machine) { m.disk.CrashAfter(c.random.IntN(60)) })},
	{"power loss everywhere", always(func(c *cluster, _ *machine) {
		for _, m := range c.machines {
			m.losePower()
		}
	})},
	{"clean stop", ifRunning(func(_ *cluster, in *instance) { in.terminate() })},
	{"pause", ifRunning(func(c *cluster, in *instance) { in.pausedUntil = c.within(3 * sessionTimeout) })},

	{"ZooKeeper pauses", inCluster(func(c *cluster, _ *machine) { c.zooKeeper.pausedUntil = c.within(2 * sessionTimeout) })},
	{"session expiry", expireSession},
	{"loss of ZooKeeper's data", loseZooKeeper},

	{"one-way cut", inCluster(func(c *cluster, m *machine) {
		other := pick(c.world, &pick(c.world, c.machines...).host, c.zooKeeper.host)
		c.cutUntil[pick(c.world, route{&m.host, other}, route{other, &m.host})] = c.within(10 * time.Second)
	})},
	{"cut from the other brokers", inCluster(func(c *cluster, m *machine) { c.isolate(m, c.mostlyWithin(15*time.Second)) })},
	{"a firewall rejects", inCluster(reject)},

	{"slow disk", always(func(c *cluster, m *machine) { m.disk.slowUntil = c.within(8 * time.Second) })},
	{"hung disk", always(func(c *cluster, m *machine) { m.disk.hungUntil = c.mostlyWithin(time.Second) })},
	{"full disk", always(fillDisk)},
	{"failed sync", always(failSync)},
	{"no descriptors or memory", always(func(c *cluster, m *machine) { m.disk.starvedUntil = c.within(3 * time.Second) })},
	{"wiped disk", wipeDisk},
	{"damaged segments", damageSegments},
	{"damaged journal", damageJournal},
	{"damaged metadata", damageMetadata},
}

// mostlyWithin now and then outlasts the product's longest timeouts.
func (c *cluster) mostlyWithin(limit time.Duration) time.Time {
	if c.chance(0.1) {
		limit = time.Minute
	}
	return c.within(limit)
}

func expireSession(c *cluster, m *machine) bool {
	if c.alone() || m.running == nil || m.running.store.latest == nil {
		return false
	}
	c.zooKeeper.expire(m.running.store.latest)
	return true
}

// isolate cuts a broker from its peers, inwards, outwards or both, but not from ZooKeeper.
func (c *cluster) isolate(m *machine, until time.Time) {
	directions := 1 + c.random.IntN(3)
	for _, other := range c.machines {
		if directions&1 != 0 {
			c.cutUntil[route{&m.host, &other.host}] = until
		}
		if directions&2 != 0 {
			c.cutUntil[route{&other.host, &m.host}] = until
		}
	}
}

// reject makes a live broker look dead to some of its peers.
func reject(c *cluster, m *machine) {
	until := c.within(10 * time.Second)
	for _, other := range c.machines {
		if other == m || other.running == nil || c.chance(0.3) {
			continue
		}
		c.rejectUntil[route{&other.host, &m.host}] = until
		for _, s := range other.running.sockets {
			if s.far.process.host == &m.host {
				s.reset()
			}
		}
	}
}

func failSync(_ *cluster, m *machine) {
	m.disk.FailNextSync()
	m.disk.failedSync = true
}

func fillDisk(c *cluster, m *machine) {
	disk := m.disk.FS
	disk.SetCapacity(disk.UsedBytes() + c.random.Int64N(2000))
	m.disk.fullUntil = c.within(8 * time.Second)
	c.nature.after(time.Until(m.disk.fullUntil), func() { disk.SetCapacity(math.MaxInt64) })
}

// startFaults gives each run its own mix, since faults that always come together hide each other.
func (c *cluster) startFaults() {
	c.lossRate = pick(c.world, 0, 0, 0.001, 0.01)
	c.delayRate = pick(c.world, 0, 0.002, 0.01)
	c.flipRate = pick(c.world, 0, 0, 0.002)
	c.repeatRate = pick(c.world, 0.01, 0.05, 0.2)
	mix := slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return c.chance(0.5) })
	mix = append(mix, pick(c.world, faults...))
	meanGap := pick(c.world, time.Second, 2*time.Second, 4*time.Second)

	c.faulting = true
	c.nature.after(c.upTo(time.Second), func() {
		for c.faulting {
			c.noteCommits()
			f, m := pick(c.world, mix...), pick(c.world, c.machines...)
			if f.strike(c, m) {
				c.logger.Info("fault: "+f.name, "broker", m.id)
				c.count("fault: " + f.name)
			}
			// Some faults come in bursts, before the cluster has answered the last.
			time.Sleep(c.upTo(pick(c.world, 50*time.Millisecond, 2*meanGap, 2*meanGap, 2*meanGap)))
		}
	})
}

// noteCommits is for the offsets topic above all, whose offsets no client sees.
func (c *cluster) noteCommits() {
	for _, s := range c.streams {
		if leader := c.stateOf(s).Leader.ID; leader != codec.NoBroker {
			s.committedOffset = max(s.committedOffset, c.statusOf(s, leader).HighWatermark)
		}
	}
}

// stopFaults calms the network. What else is broken must heal by itself, but for
// a replica whose sync failed, which by design waits for its operator.
func (c *cluster) stopFaults() {
	c.logger.Info("faults stop")
	c.faulting, c.lossRate, c.delayRate, c.flipRate, c.repeatRate = false, 0, 0, 0, 0
	c.every(c.nature, 3*time.Second, func() {
		for _, m := range c.machines {
			if m.disk.failedSync && m.anyReplica((*replica.Partition).AwaitsRestart) {
				c.logger.Info("the operator restarts a failed broker", "broker", m.id)
				m.losePower()
			}
		}
	})
}

func (m *machine) anyReplica(is func(*replica.Partition) bool) bool {
	if m.serving() {
		for _, p := range m.running.broker.Cluster().Partitions {
			if is(p) {
				return true
			}
		}
	}
	return false
}
