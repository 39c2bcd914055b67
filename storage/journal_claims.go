package storage

import (
	"slices"

	"github.com/echolog/echolog/codec"
)

// A log has a claim on each journal file with a batch that it has not settled.
// Logs are asked to settle in the order of their claims, and few at a time, so
// that rounds do not queue behind their syncs.
const (
	// A claim is due at this age, which bounds what a start has to redo.
	maxClaimTicks = 60
	// All are due once the journal has had no round for this long.
	idleTicks = 3
	// More logs settle at once as the journal fills.
	calmSettles, pressedSettles, urgentSettles = 1, 2, 16
	// Under heavy load the logs take turns, so that each settles once while this many files fill.
	// Else they would all be due at once, and the disk would be idle and swamped by turns.
	turnFiles = journalFileCount * 3 / 8
)

// claims is the journal's account of who needs its files. Its mu guards it.
type claims struct {
	// claimants is oldest first. Each log is in it at most once.
	claimants []*Log
	// settling counts the logs that were asked since the last tick, and are not done.
	settling int
	// turns is how many logs should settle before they are due.
	turns float64
	// debts has the logs whose segments may lack what the journal has.
	debts map[codec.PartitionID]*debt
	// inherited has the files of earlier processes, which stay while there is any debt.
	inherited []*journalFile
}

// claim is one log's part of claims.
type claim struct {
	files         []*journalFile
	sinceTick     int64
	queued, asked bool
}

func (j *journal) claim(l *Log, f *journalFile) {
	c := &l.claim
	// A log that has failed takes the journal's word for nothing.
	if count := len(c.files); count > 0 && c.files[count-1] == f || l.Failure() != nil {
		return
	}
	c.files = append(c.files, f)
	f.claims++
	if !c.queued {
		c.queued, c.sinceTick = true, j.ticks
		j.claimants = append(j.claimants, l)
	}
}

// earnTurns follows the claims of a round.
func (j *journal) earnTurns(roundBytes int) {
	if logs := float64(len(j.claimants)); j.load.heavy.Load() {
		j.turns = min(logs, j.turns+logs*float64(roundBytes)/float64(turnFiles*j.files.fileBytes))
	} else {
		j.turns = 0
	}
}

func (j *journal) settleMore() {
	limit, pressed := calmSettles, false
	switch used := j.files.used(); {
	case used > journalFileCount*3/4:
		limit, pressed = urgentSettles, true
	case used > journalFileCount/2:
		limit, pressed = pressedSettles, true
	case j.turns >= 1:
		limit = pressedSettles
	}
	for len(j.claimants) > 0 && j.settling < limit {
		l := j.claimants[0]
		if c := &l.claim; len(c.files) > 0 {
			due := pressed && c.files[0] != j.files.current || j.ticks-c.sinceTick >= maxClaimTicks || j.ticks-j.roundBegan >= idleTicks
			if !due && j.turns < 1 {
				return
			}
			c.asked, j.turns = true, max(0, j.turns-1)
			j.settling++
			l.settleSoon()
		}
		l.claim.queued, j.claimants[0] = false, nil
		j.claimants = j.claimants[1:]
	}
}

// takeClaim comes before a sync of a log's segment, and endClaim after it.
func (j *journal) takeClaim(l *Log) claim {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken := l.claim
	l.claim.files, l.claim.asked = nil, false
	return taken
}

// endClaim keeps the files if the sync has failed, since they then have the only copy.
func (j *journal) endClaim(l *Log, taken claim, settled bool) {
	if len(taken.files) == 0 && !taken.asked {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if settled {
		j.release(taken.files)
	} else {
		l.claim.files = slices.Concat(taken.files, l.claim.files)
	}
	if taken.asked {
		j.settling = max(0, j.settling-1)
	}
	j.settleMore()
}

func (j *journal) release(files []*journalFile) {
	for _, f := range files {
		f.claims--
		j.files.freeIfUnclaimed(f)
	}
	if j.full && len(j.files.free) > 0 {
		j.full = false
		j.reconsider()
	}
}
