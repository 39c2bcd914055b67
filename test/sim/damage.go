package sim

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/faultfs"
)

const sectorBytes = 512

func (m *machine) allReplicas() (replicas []loss) {
	for _, s := range m.cluster.streams {
		if slices.Contains(m.cluster.stateOf(s).Replicas, m.id) {
			replicas = append(replicas, wholeReplica(m, s))
		}
	}
	return replicas
}

func wipeDisk(c *cluster, m *machine) bool {
	if !c.mayLose(m.allReplicas()...) {
		return false
	}
	m.losePower()
	m.disk = &disk{FS: faultfs.New(c.random.Uint64())}
	return true
}

// A harm spoils a segment at or from a position.
type harm struct {
	name string
	// reach returns the bytes [from, until) that it destroys.
	reach func(position int64) (from, until int64)
	// stopped says that it is done while the broker is down.
	stopped bool
	strike  func(d *disk, file string, position int64) error
}

var harms = []harm{
	{"bit flipped", func(at int64) (int64, int64) { return at, at + 1 }, false, (*disk).Flip},
	{"bit flipped", func(at int64) (int64, int64) { return at, at + 1 }, true, (*disk).Flip},
	{"sector unreadable", func(at int64) (int64, int64) { return at - at%sectorBytes, at - at%sectorBytes + sectorBytes }, false, (*disk).SpoilSector},
	{"segment shortened", func(at int64) (int64, int64) { return at, math.MaxInt64 }, true, shorten},
	{"segment removed", func(int64) (int64, int64) { return 0, math.MaxInt64 }, true, remove},
}

func shorten(d *disk, name string, sizeBytes int64) error {
	file, err := d.OpenWritable(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(sizeBytes); err != nil {
		return err
	}
	return file.Sync()
}

func remove(d *disk, name string, _ int64) error {
	if err := d.RemoveAll(name); err != nil {
		return err
	}
	return d.SyncDir(path.Dir(name))
}

// damageSegments strikes several replicas of one partition at once, often at the same offset.
func damageSegments(c *cluster, _ *machine) (struck bool) {
	s := pick(c.world, c.streams...)
	replicas, offset := c.stateOf(s).Replicas, int64(0)
	for i := range min(len(replicas), 1+c.random.IntN(4)) {
		if i == 0 || c.chance(0.7) {
			offset = c.random.Int64N(s.committedOffset + 10)
		}
		struck = c.damageSegment(c.machines[pick(c.world, replicas...)-1], s, offset, pick(c.world, harms...)) || struck
	}
	return struck
}

func (c *cluster) damageSegment(m *machine, s *stream, offset int64, h harm) bool {
	if h.stopped {
		pick(c.world, m.kill, m.losePower)()
	}
	sound := m.soundBatches(s)
	if len(sound) == 0 {
		return false
	}
	target := sound[max(0, slices.IndexFunc(sound, func(b storedBatch) bool { return b.NextOffset() > offset }))]
	// The bytes that no CRC covers are few, and the hardest.
	position := target.position + c.random.Int64N(int64(pick(c.world, len(target.Batch), len(target.Envelope()))))
	from, until := h.reach(position)
	l := lossOf(m, s, sound, func(b storedBatch) bool {
		return b.file == target.file && b.position < until && from < b.position+int64(len(b.Batch))
	})
	if last := l.batches[len(l.batches)-1]; !h.stopped && until > last.position+int64(len(last.Batch)) {
		l.until += 3 * sectorBytes / codec.BatchHeaderBytes // What is yet to be written to that sector.
	}
	if !c.mayLose(l) {
		return false
	}
	c.logger.Info(h.name, "broker", m.id, "partition", s, "file", path.Base(target.file), "position", position, "from_offset", l.from, "until_offset", l.until)
	c.count("damage: " + h.name)
	c.require(h.strike(m.disk, target.file, position))
	return true
}

// damageJournal follows a power loss, since only then may the journal have a replica's only copy.
func damageJournal(c *cluster, m *machine) bool {
	m.losePower()
	journaled := m.batchesIn(m.disk.Files(journalDir))
	if len(journaled) == 0 {
		return false
	}
	target := pick(c.world, journaled...)
	h := pick(c.world, harms[0], harms[2])
	position := target.position + c.random.Int64N(int64(len(target.Batch)))
	// A sector has entries of any logs. Damage to the very last round passes for a torn write, which ends a log.
	if !c.mayLose(m.allReplicas()...) {
		return false
	}
	c.logger.Info(h.name, "broker", m.id, "file", "journal", "position", position)
	c.require(h.strike(m.disk, target.file, position))
	return true
}

func isSegment(file string) bool { return strings.HasSuffix(file, ".log") }

func (m *machine) segmentFiles(s *stream) []string {
	return slices.DeleteFunc(m.disk.Files(s.dir()), func(file string) bool { return !isSegment(file) })
}

// damageMetadata flips one bit in any other file of a log. Each has a second
// copy or can be done without, so a log gets only one such fault.
func damageMetadata(c *cluster, m *machine) bool {
	s := pick(c.world, c.streams...)
	files := slices.DeleteFunc(m.disk.Files(s.dir()), func(file string) bool { return isSegment(file) || len(m.disk.Readable(file)) == 0 })
	if len(files) == 0 || slices.Contains(m.disk.flippedLogs, s) {
		return false
	}
	file := pick(c.world, files...)
	// Until a rebuild has found the topic, this file may be all that names it.
	if path.Base(file) == "identity" && len(c.stateOf(s).Replicas) == 0 {
		return false
	}
	s.mayForgetProducers = s.mayForgetProducers || path.Ext(file) == ".producers"
	m.disk.flippedLogs = append(m.disk.flippedLogs, s)
	c.logger.Info("bit flipped", "broker", m.id, "partition", s, "file", path.Base(file))
	c.require(m.disk.Flip(file, c.random.Int64N(int64(len(m.disk.Readable(file))))))
	return true
}
