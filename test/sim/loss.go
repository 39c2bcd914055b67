package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

// losses is what the faults have destroyed.
type losses struct {
	// harmed are the machines that ever lost stored data.
	harmed []*machine
	// victim is the machine that last did. damaged says that some of that may be unnoticed.
	victim  *machine
	damaged bool
	// recoveringUntil is how long a recovery whose plan the operator has read may take.
	recoveringUntil time.Time
}

// loseZooKeeper starts an empty one. A rebuild takes the disks at their word, so
// it promises nothing while one of those has lost data too.
func loseZooKeeper(c *cluster, _ *machine) bool {
	if c.victim != nil && (c.damaged || !c.inSync(c.victim)) || slices.ContainsFunc(c.streams, func(s *stream) bool { return s.acknowledgements == 0 }) {
		return false
	}
	for _, m := range c.machines {
		pick(c.world, m.kill, m.losePower)()
	}
	c.zooKeeper.kill()
	c.zooKeeper = startZooKeeper(c.world, c.zooKeeper.leaderships)
	c.zooKeeper.rebuilt = true
	return true
}

// chooseVictim stays within what min-isr 2 promises to survive: one disk at a
// time. A wiped disk counts until it is in sync again. Damage may lie unseen,
// so a broker that had any stays the only victim. It waits for a rebuild, and
// for a recovery, whose plan would else be out of date.
func (c *cluster) chooseVictim(m *machine) *machine {
	rebuilding := slices.ContainsFunc(c.streams, func(s *stream) bool { return tree.Rebuilding(c.stateOf(s)) })
	if c.alone() || rebuilding || time.Now().Before(c.recoveringUntil) {
		return nil
	}
	if c.victim != nil && (c.damaged || !c.inSync(c.victim)) {
		m = c.victim
	}
	c.victim, c.harmed = m, append(c.harmed, m)
	m.losePower()
	return m
}

func wipeDisk(c *cluster, m *machine) bool {
	if m = c.chooseVictim(m); m == nil {
		return false
	}
	c.logger.Info("disk wiped", "broker", m.id)
	m.disk, c.damaged = &disk{FS: faultfs.New(c.random.Uint64())}, false
	return true
}

func damageFiles(c *cluster, m *machine) bool {
	if m = c.chooseVictim(m); m == nil {
		return false
	}
	segments := slices.DeleteFunc(m.disk.Files(dataDir), func(name string) bool { return !strings.HasSuffix(name, ".log") })
	if len(segments) == 0 {
		return false
	}
	c.damaged = true
	name := pick(c.world, segments...)
	c.logger.Info("file damaged", "broker", m.id, "file", name)
	file, err := m.disk.OpenWritable(name)
	c.require(err)
	defer file.Close()
	sizeBytes, err := file.Size()
	c.require(err)
	switch position := c.random.Int64N(sizeBytes + 1); {
	case position == sizeBytes:
	case c.chance(0.5):
		c.require(m.disk.Flip(name, position))
	default:
		c.require(file.Truncate(position))
		c.require(file.Sync())
	}
	return true
}
