package sim

import (
	"fmt"
	"slices"
	"time"
)

// A drill strikes one broker of a healthy cluster, and keeps it that way. So it
// shows what the random faults cannot: that the others go on without that broker, and how soon.
type drill struct {
	name string
	// Acks count from onset after the strike, when those that owe nothing to a failover
	// have arrived. Each producer must have one by limit.
	onset, limit time.Duration
	strike       func(c *cluster, m *machine, until time.Time)
}

const prompt = 100 * time.Millisecond

var drills = []drill{
	{"handover", prompt, sessionTimeout, func(c *cluster, m *machine, _ time.Time) {
		c.onlyHandovers = true
		m.running.terminate()
	}},
	{"dead process", prompt, sessionTimeout * 3 / 4, func(_ *cluster, m *machine, until time.Time) {
		m.end(time.Until(until))
		m.disk.Kill()
	}},
	{"a broker is emptied", prompt, sessionTimeout, moveOff},
	{"cut from the other brokers", prompt, 5 * sessionTimeout, (*cluster).isolate},
	{"hung disk", prompt, 3 * maxLag, func(_ *cluster, m *machine, until time.Time) { m.disk.hungUntil = until }},
	{"ZooKeeper's replies are lost", sessionTimeout, 5 * sessionTimeout, func(c *cluster, m *machine, until time.Time) {
		c.cutUntil[route{c.zooKeeper.host, &m.host}] = until
	}},
}

func (c *cluster) maybeDrill() error {
	if c.alone() || c.chance(0.6) || time.Until(c.calmAt()) > 10*time.Second {
		return nil
	}
	// The wait outlasts messages that are still on their way, and what the brokers remember of faults.
	time.Sleep(max(0, time.Until(c.calmAt())) + 3*sessionTimeout)
	if !c.await(healTime, c.healthy) {
		return c.stuck("the cluster did not get well")
	}
	d, m := pick(c.world, drills...), pick(c.world, c.machines...)
	c.logger.Info("drill: "+d.name, "broker", m.id)
	c.count("drill: " + d.name)
	c.drilling = true
	d.strike(c, m, time.Now().Add(d.limit))
	time.Sleep(d.onset)
	if !c.await(d.limit-d.onset, c.writesResumed(1, 0)) {
		return c.stuck(fmt.Sprintf("writes paused for %v in the drill %q of broker %d", d.limit, d.name, m.id))
	}
	m.disk.hungUntil = time.Time{}
	// Leadership returns to the preferred replicas, by handovers too.
	if c.onlyHandovers && !c.await(healTime, c.healthy) {
		return c.stuck("the cluster did not get well after a handover")
	}
	return nil
}

// calmAt is when the last fault runs out.
func (c *cluster) calmAt() time.Time {
	calm := c.zooKeeper.pausedUntil
	for _, faults := range []map[route]time.Time{c.cutUntil, c.rejectUntil} {
		for _, until := range faults {
			calm = latest(calm, until)
		}
	}
	for _, m := range c.machines {
		calm = latest(calm, m.offUntil, m.disk.slowUntil, m.disk.hungUntil, m.disk.starvedUntil, m.disk.fullUntil)
		if m.running != nil {
			calm = latest(calm, m.running.pausedUntil)
		}
	}
	return calm
}

// healthy is what an operator waits for before touching a broker.
func (c *cluster) healthy() bool {
	return len(c.strictTopics()) == 0 && !c.moving() &&
		!slices.ContainsFunc(c.machines, func(m *machine) bool { return !c.inSync(m) }) &&
		!slices.ContainsFunc(c.streams, func(s *stream) bool {
			state := c.stateOf(s)
			return state.Leader.ID != state.Replicas[0]
		}) && c.mended()
}
