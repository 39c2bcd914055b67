package storage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

const identityName = "identity"

// Identity is stored beside each log, so that lost cluster metadata can be rebuilt.
type Identity struct {
	Partition  codec.PartitionID `json:"id"`
	Topic      string            `json:"topic"`
	Partitions int32             `json:"partitions"`
	Replicas   []int32           `json:"replicas"`
	Settings   settings.Values   `json:"settings"`
	// FormerMinISR is the lowest min-isr under which the log has had records, if that is below the present one.
	FormerMinISR int32 `json:"former_min_isr,omitempty"`
	// Partial says that the log is being copied anew, and may once have had more.
	Partial bool `json:"partial,omitempty"`
}

func (id *Identity) lowestMinISR() int32 { return cmp.Or(id.FormerMinISR, id.Settings.MinISR) }

// LowestMinISR is the fewest replicas with which a record of the log may have committed.
// It belongs to the writer.
func (l *Log) LowestMinISR() int32 { return l.lowestMinISR }

// Partial is as in Identity. It belongs to the writer.
func (l *Log) Partial() bool { return l.partial }

// SetPartial takes effect on the disk with the next Configure, which must succeed before a log is copied anew.
func (l *Log) SetPartial(partial bool) { l.partial = partial }

func (id *Identity) equal(other *Identity) bool {
	return id.equalButForMoves(other) && slices.Equal(id.Replicas, other.Replicas) && id.Partial == other.Partial
}

// mayFollowLate reports whether a crash that kept the earlier identity would do no harm. The placement file has the replicas too.
func (id *Identity) mayFollowLate(earlier *Identity) bool {
	return id.equalButForMoves(earlier) && (earlier.Partial || !id.Partial)
}

func (id *Identity) equalButForMoves(other *Identity) bool {
	return id.Partition == other.Partition && id.Topic == other.Topic && id.Partitions == other.Partitions &&
		id.Settings == other.Settings && id.FormerMinISR == other.FormerMinISR
}

func parseIdentity(data []byte) (Identity, error) {
	var id Identity
	body := unseal(data, kindIdentity)
	body.Require(json.Unmarshal(body.Rest(), &id) == nil)
	if err := body.finish(); err != nil {
		return Identity{}, err
	}
	return id, nil
}

func (d *Dir) readIdentity(id codec.PartitionID) (Identity, error) {
	data, _, err := readSealed(d.fs, filepath.Join(d.logPath(id), identityName))
	if err != nil {
		return Identity{}, err
	}
	return parseIdentity(data)
}

// unusable reports whether err says that a piece of metadata is absent or damaged.
func unusable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errMalformed)
}

// Identities describes the logs on disk. It leaves out any whose identity is
// missing or damaged; OpenLog writes that one again.
func (d *Dir) Identities() ([]Identity, error) {
	partitions, err := d.Logs()
	if err != nil {
		return nil, err
	}
	var identities []Identity
	for _, partition := range partitions {
		id, err := d.readIdentity(partition)
		if unusable(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		identities = append(identities, id)
	}
	return identities, nil
}

// Configure puts new settings in force, and stores the identity if it changed.
// The settings hold even if that fails. A repeat makes no system call.
func (l *Log) Configure(id Identity) error {
	l.mu.Lock()
	l.settings = id.Settings
	l.mu.Unlock()
	if id.FormerMinISR = 0; l.lowestMinISR < id.Settings.MinISR && l.EndOffset() > 0 {
		id.FormerMinISR = l.lowestMinISR
	}
	l.lowestMinISR, id.Partial = id.lowestMinISR(), l.partial
	l.internal.Store(naming.IsInternal(id.Topic))
	if id.Settings.Level() > l.dir.FeatureLevel() {
		id.Settings = id.Settings.ForLevel1() // Until a repeat finds the directory's level raised.
	}
	if len(l.identityStored) > 0 {
		l.awaitIdentity()
	}
	if err := l.Failure(); err != nil || l.storedIdentity != nil && l.storedIdentity.equal(&id) {
		return err
	}
	if l.awaitIdentity(); l.storedIdentity != nil && id.mayFollowLate(l.storedIdentity) {
		l.storeIdentityInBackground(id)
		return nil
	}
	if err := l.storeIdentity(id, l.storedIdentity != nil); err != nil {
		l.storedIdentity = &Identity{}
		return withCode(err)
	}
	l.storedIdentity = new(id)
	return nil
}

func (l *Log) storeIdentityInBackground(id Identity) {
	stored := make(chan error, 1)
	l.storedIdentity, l.identityStored = &id, stored
	l.dir.background.Go(func() {
		l.dir.syncSlots.Enter()
		defer l.dir.syncSlots.Leave()
		stored <- l.storeIdentity(id, true)
	})
}

// awaitIdentity leaves a failure for the next Configure to meet.
func (l *Log) awaitIdentity() {
	if l.identityStored != nil && <-l.identityStored != nil {
		l.storedIdentity = &Identity{}
	}
	l.identityStored = nil
}

func (id *Identity) seal() ([]byte, error) {
	body, err := json.Marshal(id)
	return finishSeal(append(beginSeal(nil, kindIdentity, sealFormats[kindIdentity].At(id.Settings.Level())), body...)), err
}

// rewriteIdentity comes before the file's first sync. If an earlier process failed
// at that, the pages pass for synced until they are written again.
func (l *Log) rewriteIdentity() error {
	if l.awaitIdentity(); l.storedIdentity == nil || l.storedIdentity.Topic == "" {
		return nil // The next Configure replaces the file.
	}
	sealed, err := l.storedIdentity.seal()
	if err != nil {
		return err
	}
	return writeCached(l.fs, l.pathOf(identityName), sealed, 0)
}

func (l *Log) storeIdentity(id Identity, knownToDiffer bool) error {
	sealed, err := id.seal()
	if err != nil {
		return err
	}
	if knownToDiffer {
		return replaceFile(l.fs, l.pathOf(identityName), sealed)
	}
	stored, err := readFile(l.fs, l.pathOf(identityName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Creating a log syncs nothing; prepareToWrite does, before the first write.
		err = writeCached(l.fs, l.pathOf(identityName), sealed, 0)
	case cannotRead(err), err == nil && !bytes.Equal(stored, sealed):
		err = replaceFile(l.fs, l.pathOf(identityName), sealed)
	}
	return err
}
