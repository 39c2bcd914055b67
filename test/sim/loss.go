package sim

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta/tree"
)

// losses keeps the faults that destroy data within the promise: a committed
// record is readable as long as one sound copy of it exists anywhere.
type losses struct {
	// open has the losses that may not have been made good yet.
	open []loss
	// harmed are the machines that ever lost stored data, and damaged those whose files may still show it.
	harmed, damaged []*machine
	// recoveringUntil is how long a recovery whose plan the operator has read may take.
	recoveringUntil time.Time
}

// A loss is the offsets [from, until) of one replica, with the batches that held them.
// That of a whole disk has no batches.
type loss struct {
	machine     *machine
	stream      *stream
	from, until int64
	batches     []storedBatch
	// mayCut says that it lies in the newest segment. After a power loss it may pass for a torn write, which ends the log.
	mayCut bool
}

// reaches is the end of the offsets that a loss may cost.
func (l *loss) reaches() int64 {
	if l.mayCut {
		return math.MaxInt64
	}
	return l.until
}

// lossOf takes in the gaps of a compacted log on both sides of the struck batches. With
// those goes this replica's knowledge that the gaps hold no record.
func lossOf(m *machine, s *stream, sound []storedBatch, struck func(storedBatch) bool) loss {
	l := loss{machine: m, stream: s, batches: slices.DeleteFunc(slices.Clone(sound), func(b storedBatch) bool { return !struck(b) })}
	first, last := int64(math.MaxInt64), int64(0)
	for _, b := range l.batches { // An earlier flip may have put them out of order.
		first, last = min(first, b.BaseOffset()), max(last, b.NextOffset())
	}
	l.until, l.mayCut = math.MaxInt64, l.batches[0].file == sound[len(sound)-1].file
	for _, b := range sound {
		if b.NextOffset() <= first {
			l.from = max(l.from, b.NextOffset())
		} else if b.BaseOffset() >= last {
			l.until = min(l.until, b.BaseOffset())
		}
	}
	if l.until == math.MaxInt64 {
		l.until = last
	}
	return l
}

// storedBatch is a batch that passes its CRC, and where it lies.
type storedBatch struct {
	codec.Batch
	file     string
	position int64
}

// soundBatches searches a replica's segments, knowing nothing of how the product finds them.
func (m *machine) soundBatches(s *stream) []storedBatch { return m.batchesIn(m.segmentFiles(s)) }

func (m *machine) batchesIn(files []string) (found []storedBatch) {
	const magicAt, magic = 16, 2
	for _, file := range files {
		data := m.disk.Readable(file)
		for at := 0; at+codec.BatchHeaderBytes <= len(data); at++ {
			if data[at+magicAt] != magic {
				continue
			}
			batch, _, err := codec.NextBatch(data[at:])
			// The zeros that stand for a bad sector may be what a batch has at its edge.
			if err == nil && batch.CheckCRC() == nil && !m.disk.TouchesBadSector(file, int64(at), int64(at+len(batch))) {
				found = append(found, storedBatch{batch, file, int64(at)})
				at += len(batch) - 1
			}
		}
	}
	return found
}

func hasCopy(sound []storedBatch, of storedBatch) bool {
	return slices.ContainsFunc(sound, func(other storedBatch) bool { return bytes.Equal(other.Batch, of.Batch) })
}

// closeLosses forgets those that were made good. One whose batches were since
// compacted or cut off stays open, which only holds further faults back.
func (c *cluster) closeLosses() {
	c.open = slices.DeleteFunc(c.open, func(l loss) bool {
		if !c.inISR(l.machine, l.stream) {
			state := c.stateOf(l.stream)
			return !tree.Rebuilding(state) && !slices.Contains(state.Replicas, l.machine.id) && !l.machine.hasFormerLog(l.stream)
		}
		if len(l.batches) == 0 {
			return !c.statusOf(l.stream, l.machine.id).Faulty // A damaged journal leaves holes, with which a replica is in the ISR too.
		}
		sound := l.machine.soundBatches(l.stream)
		return !slices.ContainsFunc(l.batches, func(b storedBatch) bool {
			return !hasCopy(sound, b) || !l.machine.disk.HoldsDurably(l.stream.dir(), b.Batch)
		})
	})
}

// survivable reports whether a sound copy of each committed record would be left.
// Every one was synced on two replicas, so that holds where no other replica has
// lost the same offsets. Where one has, a third must be seen to have the batch.
// One that a move may be about to remove does not count: the others may have vouched for their logs already.
func (c *cluster) survivable(l loss) bool {
	if l.stream == c.fragile {
		return true
	}
	var spare []storedBatch
	for _, other := range c.machines {
		if other != l.machine && c.inISR(other, l.stream) && c.stays(other, l.stream) {
			spare = append(spare, c.safeBatches(other, l.stream)...)
		}
	}
	return !slices.ContainsFunc(c.open, func(other loss) bool {
		if other.machine == l.machine || other.stream != l.stream || other.reaches() <= l.from || l.reaches() <= other.from {
			return false
		}
		from, until := max(l.from, other.from), min(l.reaches(), other.reaches())
		// Offsets that are not committed yet may come to be, on just these two replicas.
		if min(l.until, other.until) > max(from, l.stream.committedOffset) {
			return true
		}
		return slices.ContainsFunc(slices.Concat(l.machine.soundBatches(l.stream), other.batches), func(b storedBatch) bool {
			return b.NextOffset() > from && b.BaseOffset() < until && !hasCopy(spare, b)
		})
	})
}

// safeBatches are the sound batches that no open loss may cut off.
func (c *cluster) safeBatches(m *machine, s *stream) []storedBatch {
	return slices.DeleteFunc(m.soundBatches(s), func(b storedBatch) bool {
		return slices.ContainsFunc(c.open, func(l loss) bool { return l.machine == m && l.stream == s && l.mayCut && b.NextOffset() > l.from })
	})
}

// mayLose admits losses, all or none, and notes them. They wait for a rebuild,
// and for a recovery, whose plan would else be out of date.
func (c *cluster) mayLose(all ...loss) bool {
	rebuilding := slices.ContainsFunc(c.streams, func(s *stream) bool { return tree.Rebuilding(c.stateOf(s)) })
	if c.alone() || rebuilding || time.Now().Before(c.recoveringUntil) {
		return false
	}
	if c.closeLosses(); slices.ContainsFunc(all, func(l loss) bool { return !c.survivable(l) }) {
		return false
	}
	for _, l := range all {
		c.open, c.harmed, c.damaged = append(c.open, l), append(c.harmed, l.machine), append(c.damaged, l.machine)
		l.stream.damaged = l.stream.damaged || len(l.batches) > 0
	}
	return true
}

func wholeReplica(m *machine, s *stream) loss {
	return loss{machine: m, stream: s, until: math.MaxInt64}
}

// mended reports whether no disk shows damage any more.
func (c *cluster) mended() bool {
	c.damaged = slices.DeleteFunc(slices.Compact(c.damaged), func(m *machine) bool {
		everyLog, skip := func(storage.Identity) bool { return true }, func(storage.StoredBatch) error { return nil }
		reports, err := storage.Dump(m.disk, dataDir, everyLog, skip)
		return err == nil && !slices.ContainsFunc(reports, func(r storage.LogReport) bool { return len(r.Damage) > 0 })
	})
	return len(c.damaged) == 0
}

// loseZooKeeper starts an empty one. A rebuild takes the disks at their word, so
// it waits for an operator if one of those has lost data too.
func loseZooKeeper(c *cluster, _ *machine) bool {
	// A wiped disk may have been the last to know that a former replica's log is out of date.
	if len(c.harmed) > 0 && len(c.formerLogs()) > 0 {
		return false
	}
	if slices.ContainsFunc(c.machines, c.mayHaveMissedRecovery) {
		return false
	}
	if slices.ContainsFunc(c.harmed, func(m *machine) bool { return !c.inSync(m) }) || !c.mended() || slices.ContainsFunc(c.machines, lacksAnIdentity) ||
		slices.ContainsFunc(c.streams, func(s *stream) bool { return s.acknowledgements == 0 }) {
		return false
	}
	for _, m := range c.machines {
		pick(c.world, m.kill, m.losePower)()
	}
	c.zooKeeper.kill()
	c.zooKeeper = startZooKeeper(c.world, c.zooKeeper.leaderships, c.checkMoves)
	c.zooKeeper.rebuilt = true
	return true
}

// mayHaveMissedRecovery reports whether a disk may name only itself for a partition that has
// moved and was recovered without it. A rebuild then waits for no other, and its stale log leads.
func (c *cluster) mayHaveMissedRecovery(m *machine) bool {
	s := c.fragile
	return !c.recoveringUntil.IsZero() && c.stateOf(s).Generation > 0 && !c.inISR(m, s) && len(m.segmentFiles(s)) > 0
}

// lacksAnIdentity reports whether a log no longer says what topic it is of. Only a
// start writes that again, so a rebuild before then cannot find the topic on this disk.
func lacksAnIdentity(m *machine) (lacks bool) {
	if len(m.disk.flippedLogs) == 0 {
		return false
	}
	note := func(id storage.Identity) bool {
		lacks = lacks || id.Topic == ""
		return false
	}
	_, err := storage.Dump(m.disk, dataDir, note, nil)
	return lacks || err != nil
}
