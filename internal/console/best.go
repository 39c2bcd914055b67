package console

import (
	"cmp"
	"slices"
)

// best collects a page: the earliest records of all partitions, or backwards the latest.
//
// Producers choose timestamps, so these need not rise within a partition. The records
// of a partition therefore keep the order of their offsets, and timestamps only merge
// the partitions. So a page has an unbroken run of each, and one offset says where the next begins.
type best struct {
	backwards bool
	// runs are by partition, and in rising order of offset.
	runs  map[int32][]recordRow
	count int
}

func (b *best) full() bool { return b.count >= maxRows }

// compare is below 0 if x belongs nearer to the top of the page than y.
func (b *best) compare(x, y *recordRow) int {
	if b.backwards {
		x, y = y, x
	}
	return cmp.Or(cmp.Compare(x.TimeMillis, y.TimeMillis), cmp.Compare(x.Partition, y.Partition))
}

// last returns the record that would go first, which is at the far end of its run.
func (b *best) last() (last *recordRow) {
	for _, run := range b.runs {
		candidate := &run[len(run)-1]
		if b.backwards {
			candidate = &run[0]
		}
		if last == nil || b.compare(candidate, last) > 0 {
			last = candidate
		}
	}
	return last
}

// add returns the record that no longer fits, which may be the new one.
func (b *best) add(row recordRow) (dropped recordRow, overflowed bool) {
	if b.runs == nil {
		b.runs = map[int32][]recordRow{}
	}
	run := b.runs[row.Partition]
	at, _ := slices.BinarySearchFunc(run, row.Offset, func(r recordRow, offset exact) int { return cmp.Compare(r.Offset, offset) })
	b.runs[row.Partition] = slices.Insert(run, at, row)
	if b.count++; b.count <= maxRows {
		return recordRow{}, false
	}
	dropped = *b.last()
	b.remove(dropped.Partition, func(r recordRow) bool { return r.Offset == dropped.Offset })
	return dropped, true
}

func (b *best) remove(partition int32, unwanted func(recordRow) bool) {
	run := slices.DeleteFunc(b.runs[partition], unwanted)
	if b.count -= len(b.runs[partition]) - len(run); len(run) == 0 {
		delete(b.runs, partition)
	} else {
		b.runs[partition] = run
	}
}

// rows merges the runs, in the order of the page.
func (b *best) rows() []recordRow {
	left := best{backwards: b.backwards, runs: make(map[int32][]recordRow, len(b.runs))}
	for partition, run := range b.runs {
		left.runs[partition] = slices.Clone(run)
	}
	rows := make([]recordRow, b.count)
	for i := range slices.Backward(rows) {
		rows[i] = *left.last()
		left.remove(rows[i].Partition, func(r recordRow) bool { return r.Offset == rows[i].Offset })
	}
	return rows
}
