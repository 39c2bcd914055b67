package replica

import (
	"github.com/echolog/echolog/codec"
)

// A log that is copied anew, as after its disk was wiped, may once have had committed records that it
// now lacks. It says so on its disk, or a rebuild would count it as a witness against those records.

// markIfPartial is for the writer, before it acts on an answer.
func (p *Partition) markIfPartial(answer *codec.Pulled) error {
	empty := p.log.EndOffset() == 0 || p.log.LostManifest() != nil
	if lacking := empty && answer.Committed.Offset > 0 && answer.Verdict.Extends(); !lacking && answer.Verdict != codec.Restart {
		return nil
	}
	p.mu.Lock()
	identity := p.assignment.identity(p.id)
	p.mu.Unlock()
	p.log.SetPartial(true)
	return p.log.Configure(identity)
}

// isWhole reports whether this replica is known to have every committed record.
func (p *Partition) isWhole() bool {
	return p.leader != nil || p.follower != nil && p.follower.HasAllCommitted() && p.assignment.inISR()
}
