package sim

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

type fault struct {
	name   string
	strike func(c *cluster, b *broker)
}

var faults = []fault{
	{"power loss", func(_ *cluster, b *broker) { b.crash(b.disk.PowerLoss) }},
	{"kill", func(_ *cluster, b *broker) { b.crash(b.disk.Kill) }},
	{"crash inside a disk operation", func(c *cluster, b *broker) { b.disk.CrashAfter(c.random.IntN(60)) }},
	{"power loss everywhere", func(c *cluster, _ *broker) {
		for _, b := range c.brokers {
			b.crash(b.disk.PowerLoss)
		}
	}},
	{"clean stop", stopCleanly},
	{"pause", func(c *cluster, b *broker) { b.pausedUntil = c.now.Add(c.upTo(3 * sessionTimeout)) }},
	{"ZooKeeper pauses", func(c *cluster, _ *broker) { c.zooKeeper.pausedUntil = c.now.Add(c.upTo(2 * sessionTimeout)) }},
	{"session expiry", func(c *cluster, b *broker) {
		if slices.Contains(c.zooKeeper.sessions, b.session) {
			c.zooKeeper.expire(b.session)
		}
	}},
	{"one-way cut", func(c *cluster, b *broker) {
		other := pick(&c.world, &pick(&c.world, c.brokers...).process, &c.zooKeeper.process)
		c.cutUntil[pick(&c.world, [2]*process{&b.process, other}, [2]*process{other, &b.process})] = c.now.Add(c.upTo(10 * time.Second))
	}},
	{"cut from the other brokers", func(c *cluster, b *broker) {
		until := c.now.Add(c.mostlyUpTo(15 * time.Second))
		for _, other := range c.brokers {
			c.cutUntil[[2]*process{&b.process, &other.process}] = until
			c.cutUntil[[2]*process{&other.process, &b.process}] = until
		}
	}},
	{"slow disk", func(c *cluster, b *broker) { b.slowUntil = c.now.Add(c.upTo(8 * time.Second)) }},
	{"hung disk", func(c *cluster, b *broker) { b.hungUntil = c.now.Add(c.mostlyUpTo(time.Second)) }},
	{"full disk", func(c *cluster, b *broker) {
		disk := b.disk
		disk.SetCapacity(disk.UsedBytes() + c.random.Int64N(2000))
		c.after(&c.nature, c.upTo(8*time.Second), func() { disk.SetCapacity(math.MaxInt64) })
	}},
	{"failed sync", func(_ *cluster, b *broker) { b.disk.FailNextSync() }},
	{"loss of stored data", destroyData},
	{"loss of ZooKeeper's data", loseZooKeeper},
}

// mostlyUpTo now and then outlasts the product's longest timeouts.
func (c *cluster) mostlyUpTo(limit time.Duration) time.Duration {
	if c.chance(0.1) {
		limit = time.Minute
	}
	return c.upTo(limit)
}

func stopCleanly(c *cluster, b *broker) {
	b.eachPartition(func(p *replica.Partition) { p.HandOver() })
	c.after(&b.process, c.upTo(time.Second), func() {
		for _, p := range b.inOrder {
			_ = p.Close() // Another fault may be at work on the disk.
		}
		if slices.Contains(c.zooKeeper.sessions, b.session) {
			c.zooKeeper.expire(b.session)
		}
		b.crash(b.disk.PowerLoss)
	})
}

// loseZooKeeper starts an empty one. A rebuild takes the disks at their word, so
// it promises nothing while one of those has lost data too.
func loseZooKeeper(c *cluster, _ *broker) {
	if c.victim != nil && (c.damaged || !c.inSync(c.victim)) || slices.ContainsFunc(c.streams, func(s *stream) bool { return s.acknowledgements == 0 }) {
		return
	}
	c.logger.Info("ZooKeeper is empty")
	c.result.Rebuilds++
	c.zooKeeper.life++
	c.zooKeeper = startZooKeeper(c)
	c.zooKeeper.rebuilt = true
	for _, b := range c.brokers {
		b.crash(pick(&c.world, b.disk.Kill, b.disk.PowerLoss))
	}
}

// destroyData stays within what min-isr 2 promises to survive: one disk at a
// time. A wiped disk counts until it is in sync again. Damage may lie unseen,
// so a broker that had any stays the only victim. It waits for a rebuild, and
// for a recovery, whose plan would else be out of date.
func destroyData(c *cluster, b *broker) {
	rebuilding := slices.ContainsFunc(c.streams, func(s *stream) bool { return tree.Rebuilding(c.stateOf(s)) })
	if len(c.brokers) == 1 || rebuilding || c.now.Before(c.recoveringUntil) {
		return
	}
	if c.victim != nil && (c.damaged || !c.inSync(c.victim)) {
		b = c.victim
	}
	c.victim = b
	b.crash(b.disk.PowerLoss)
	segments := slices.DeleteFunc(b.disk.Files(dataDir), func(name string) bool { return !strings.HasSuffix(name, ".log") })
	if len(segments) == 0 || c.chance(0.5) {
		c.logger.Info("disk wiped", "broker", b.id)
		b.disk, c.damaged = faultfs.New(c.random.Uint64()), false
		return
	}
	c.damaged = true
	name := pick(&c.world, segments...)
	c.logger.Info("file damaged", "broker", b.id, "file", name)
	file, err := b.disk.OpenWritable(name)
	c.must(err)
	defer file.Close()
	sizeBytes, err := file.Size()
	c.must(err)
	switch position := c.random.Int64N(sizeBytes + 1); {
	case position == sizeBytes:
	case c.chance(0.5):
		c.must(b.disk.Flip(name, position))
	default:
		c.must(file.Truncate(position))
		c.must(file.Sync())
	}
}

// startFaults gives each run its own mix, since faults that always come together hide each other.
func (c *cluster) startFaults() {
	c.lossRate = pick(&c.world, 0, 0, 0.001, 0.01)
	c.repeatRate = pick(&c.world, 0, 0.01, 0.1)
	c.delayRate = pick(&c.world, 0, 0.005, 0.03)
	mix := slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return c.chance(0.4) })
	mix = append(mix, pick(&c.world, faults...))
	meanGap := pick(&c.world, time.Second, 2*time.Second, 4*time.Second)

	var strike func()
	strike = func() {
		if !c.faulting {
			return
		}
		f, b := pick(&c.world, mix...), pick(&c.world, c.brokers...)
		c.logger.Info("fault: "+f.name, "broker", b.id)
		c.result.Faults++
		f.strike(c, b)
		// Some faults come in bursts, before the cluster has answered the last.
		c.after(&c.nature, c.upTo(pick(&c.world, 50*time.Millisecond, 2*meanGap, 2*meanGap, 2*meanGap)), strike)
	}
	c.faulting = true
	c.after(&c.nature, c.upTo(time.Second), strike)
}

// stopFaults heals the network. What else is broken must heal by itself, but for
// a replica whose sync failed, which by design waits for its operator.
func (c *cluster) stopFaults() {
	c.logger.Info("faults stop")
	c.faulting, c.lossRate, c.repeatRate, c.delayRate = false, 0, 0, 0
	c.every(&c.nature, 10*time.Second, func() {
		for _, b := range c.brokers {
			if slices.ContainsFunc(b.inOrder, (*replica.Partition).AwaitsRestart) {
				c.logger.Info("the operator restarts a failed broker", "broker", b.id)
				b.crash(b.disk.PowerLoss)
			}
		}
	})
}
