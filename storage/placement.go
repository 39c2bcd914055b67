package storage

import (
	"encoding/json"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// A partition that has moved has a placement file beside its log's directory, and not in it.
// So the file outlasts the log, and can tell a rebuild where the partition went.
const placementSuffix = ".placement"

// Placement returns the latest that was stored. Its generation is 0 if there is none, or the file is damaged.
func (d *Dir) Placement(id codec.PartitionID) (codec.Placement, error) {
	var placement codec.Placement
	data, _, err := readSealed(d.fs, d.logPath(id)+placementSuffix)
	if err == nil {
		body := unseal(data, kindPlacement)
		body.Require(json.Unmarshal(body.Rest(), &placement) == nil)
		err = body.finish()
	}
	if unusable(err) {
		return codec.Placement{}, nil
	}
	return placement, withCode(err)
}

// StorePlacement makes placement durable. Calls for one partition must not overlap.
func (d *Dir) StorePlacement(id codec.PartitionID, placement codec.Placement) error {
	if err := d.FeatureLevel().Require(feature.Level2, "moving replicas"); err != nil {
		return err
	}
	body, err := json.Marshal(placement)
	if err == nil {
		err = replaceFile(d.fs, d.logPath(id)+placementSuffix, finishSeal(append(beginSeal(nil, kindPlacement, 1), body...)))
	}
	if err == nil {
		err = d.fs.SyncDir(d.topicsPath()) // An empty log has not made its topic's directory durable.
	}
	return withCode(err)
}

// BytesFrom estimates the size of the batches from an offset on. It does not wait for the disk.
func (l *Log) BytesFrom(offset int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	sizeBytes := l.active.bytesFrom(offset)
	for i := len(l.manifest.closed) - 1; i >= 0 && l.manifest.closed[i].endOffset > offset; i-- {
		sizeBytes += l.manifest.closed[i].bytesFrom(offset)
	}
	return sizeBytes
}

// bytesFrom takes the segment's records to be of one size.
func (s *segment) bytesFrom(offset int64) int64 {
	switch {
	case offset >= s.endOffset:
		return 0
	case offset <= s.baseOffset:
		return s.sizeBytes
	}
	return max(1, int64(float64(s.sizeBytes)*float64(s.endOffset-offset)/float64(s.endOffset-s.baseOffset)))
}
