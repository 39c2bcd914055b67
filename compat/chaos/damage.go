//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

const (
	segmentSuffix = ".log"
	sectorBytes   = 4096
	// mendTimeout allows for the scrub's rest after a pass that faults made slow.
	mendTimeout      = 5 * time.Minute
	mendPollInterval = 200 * time.Millisecond
)

// A storedBatch is one replica's sound copy of a batch.
type storedBatch struct {
	batchID
	path        string
	inode       uint64
	from, until int64 // in the file
}

// batchID is equal for copies of the same batch.
type batchID struct {
	baseOffset, nextOffset int64
	leaderEpoch            int32
}

// damage spoils committed records on all three disks at once, and leaves a sound copy of each.
// It touches only batches that every replica holds and that it has never touched in this round.
// So no record ever has more than two damaged copies, whether or not any was mended.
func (n *nemesis) damage(ctx context.Context, unreadable bool) (spots []*defect, err error) {
	partition := n.random.IntN(len(n.load.Histories))
	// The number of draws depends on timing, and must not shift the seed's later faults.
	random := rand.New(rand.NewPCG(n.random.Uint64(), 0))
	var places [brokers]*place
	err = n.load.Await(ctx, "enough committed records to damage", func(context.Context) (err error) {
		places, err = n.choosePlaces(random, partition, unreadable)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, p := range places {
		for _, batch := range p.batches {
			n.spoiled[spoiledBatch{partition, batch.baseOffset}] = true
		}
		n.disks[i].addDefect(p.defect)
		if !unreadable {
			if err := flipBit(p.defect, byte(1)<<random.IntN(8)); err != nil {
				return nil, err
			}
		}
		n.load.Say("disk of broker %d: partition %d, offsets %d to %d, at byte %d of %s", i+1, partition,
			p.batches[0].baseOffset, p.batches[len(p.batches)-1].nextOffset-1, p.from, filepath.Base(p.path))
		spots = append(spots, p.defect)
	}
	return spots, nil
}

type spoiledBatch struct {
	partition  int
	baseOffset int64
}

// A place is a defect to be, with the batches that it spoils.
type place struct {
	*defect
	batches []storedBatch
}

func (n *nemesis) choosePlaces(random *rand.Rand, partition int, unreadable bool) (places [brokers]*place, err error) {
	// Nothing is sent twice, so the offsets below the number of acknowledgements are committed.
	committed := int64(n.load.Histories[partition].Counts().Acknowledged)
	var replicas [brokers][]storedBatch
	copies := make(map[batchID]int)
	for i, d := range n.disks {
		replicas[i] = readBatches(filepath.Join(d.medium, "topics", n.load.TopicID, fmt.Sprint(partition)))
		for _, batch := range replicas[i] {
			copies[batch.batchID]++
		}
	}
	isSpare := func(b storedBatch) bool {
		return copies[b.batchID] == brokers && b.nextOffset <= committed && !n.spoiled[spoiledBatch{partition, b.baseOffset}]
	}

	// Half of the time the second replica is hit where the first was, which leaves a single sound copy.
	hits, overlap := make(map[batchID]int), random.IntN(2) == 0
	for turn, i := range random.Perm(brokers) {
		candidates := slices.DeleteFunc(slices.Clone(replicas[i]), func(b storedBatch) bool {
			return !isSpare(b) || turn == 1 && overlap && hits[b.batchID] == 0
		})
		if len(candidates) == 0 {
			return places, fmt.Errorf("broker %d has no batch of partition %d to spare", i+1, partition)
		}
		places[i] = placeIn(random, candidates[random.IntN(len(candidates))], replicas[i], unreadable)
		covered := places[i].from
		for _, batch := range places[i].batches {
			if hits[batch.batchID]++; !isSpare(batch) || hits[batch.batchID] == brokers || batch.from > covered {
				return places, errors.New("the damage might have left no sound copy")
			}
			covered = batch.until
		}
		if covered < places[i].until {
			return places, errors.New("the sector reaches past the sound batches")
		}
	}
	return places, nil
}

// placeIn picks any byte of the batch, its header included, or the sector of that byte.
func placeIn(random *rand.Rand, victim storedBatch, replica []storedBatch, unreadable bool) *place {
	spot := &defect{path: victim.path, inode: victim.inode, unreadable: unreadable}
	spot.from = victim.from + random.Int64N(victim.until-victim.from)
	spot.until = spot.from + 1
	if unreadable {
		spot.from -= spot.from % sectorBytes
		spot.until = spot.from + sectorBytes
	}
	return &place{spot, slices.DeleteFunc(slices.Clone(replica), func(b storedBatch) bool {
		return b.inode != spot.inode || b.until <= spot.from || spot.until <= b.from
	})}
}

// readBatches returns each batch of a log once, with each segment read up to its first flaw.
// The broker may be at work, so what cannot be read now is left out.
func readBatches(dir string) (batches []storedBatch) {
	seen := make(map[batchID]bool)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != segmentSuffix {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, inode, _ := readFile(path)
		for position := int64(0); ; {
			batch, _, err := codec.NextBatch(data[position:])
			if err != nil || batch.CheckCRC() != nil {
				break
			}
			if id := (batchID{batch.BaseOffset(), batch.NextOffset(), batch.LeaderEpoch()}); !seen[id] {
				seen[id] = true
				batches = append(batches, storedBatch{id, path, inode, position, position + int64(len(batch))})
			}
			position += int64(len(batch))
		}
	}
	return batches
}

func readFile(path string) (data []byte, inode uint64, err error) {
	segment, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer segment.Close()
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(segment.Fd()), &stat); err != nil {
		return nil, 0, err
	}
	data, err = io.ReadAll(segment)
	return data, stat.Ino, err
}

// flipBit does nothing if a repair has just replaced the file.
func flipBit(spot *defect, bit byte) error {
	segment, err := os.OpenFile(spot.path, os.O_RDWR, 0)
	if err == nil {
		defer segment.Close()
	}
	if spot.mended() {
		return nil
	}
	if err != nil {
		return err
	}
	var content [1]byte
	if _, err := segment.ReadAt(content[:], spot.from); err != nil {
		return err
	}
	content[0] ^= bit
	_, err = segment.WriteAt(content[:], spot.from)
	return err
}

// awaitMended waits until no disk has a defect left.
func (n *nemesis) awaitMended(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, mendTimeout)
	defer cancel()
	for {
		var left error
		for _, d := range n.disks {
			left = errors.Join(left, d.checkMended())
		}
		if left == nil {
			return nil
		}
		if err := harness.Sleep(ctx, mendPollInterval); err != nil {
			return fmt.Errorf("waiting for every replica to be mended: %w; last seen: %w", err, left)
		}
	}
}
