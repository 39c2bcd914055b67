package diagnosis

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// The shipped alert fires at the same share of a disk.
const almostFullPercent = 5

func (e *examination) checkDisks() {
	for id, c := range e.conditions {
		short := e.named(c.Short)
		switch almostFull := 100*c.DiskFreeBytes < almostFullPercent*c.DiskTotalBytes; {
		case almostFull:
			finding := Finding{
				Kind: "disk-full", Severity: Warning, Brokers: []int32{id}, Partitions: short, Runbook: runbook("a-full-disk"),
				Problem: fmt.Sprintf("the disk of broker %d has %s of %s left", id, humanize.IBytes(uint64(c.DiskFreeBytes)), humanize.IBytes(uint64(c.DiskTotalBytes))),
				Remedy:  `Free space with "echolog topic trim", a lower retention-bytes or "echolog topic delete", or grow the disk. Never delete its files by hand.`,
			}
			if len(short) > 0 {
				finding.Severity = Critical
				finding.Problem += ", and refuses writes to " + partitionsNamed(short)
			}
			e.add(finding)
		case len(short) > 0:
			e.add(Finding{
				Kind: "shortage", Severity: Warning, Brokers: []int32{id}, Partitions: short, Runbook: runbook("out-of-descriptors-or-memory"),
				Problem: fmt.Sprintf("broker %d has just refused writes to %s for want of descriptors, memory or space", id, partitionsNamed(short)),
				Remedy:  "Its log names the call that failed. Writes resume by themselves. If it recurs, raise ulimit -n or lower --max-connections.",
			})
		}
		if c.JournalFailure != "" {
			e.add(Finding{
				Kind: "journal-failing", Severity: Warning, Brokers: []int32{id}, Runbook: runbook("a-journal-that-cannot-be-written"),
				Problem: fmt.Sprintf("broker %d cannot write its journal, so its writes are slower: %s", id, c.JournalFailure),
				Remedy:  "Check the disk and its free space. Nothing is lost, and the broker tries again by itself.",
			})
		}
	}
}

func (e *examination) checkLogs() {
	for id, c := range e.conditions {
		if faulty := e.named(c.Faulty); len(faulty) > 0 {
			e.add(Finding{
				Kind: "replica-faulty", Severity: Critical, Brokers: []int32{id}, Partitions: faulty, Runbook: runbook("out-of-descriptors-or-memory"),
				Problem: fmt.Sprintf("broker %d cannot use its log of %s: %s", id, partitionsNamed(faulty), c.Fault),
				Remedy:  "Its log names the file and the way out. Check the disk, and restart the broker if the log says so.",
			})
		}
		if differing := e.named(c.Differing); len(differing) > 0 {
			e.add(Finding{
				Kind: "replicas-differ", Severity: Critical, Brokers: []int32{id}, Partitions: differing, Runbook: runbook("replicas-that-differ"),
				Problem: fmt.Sprintf("a follower has other committed records than broker %d in %s", id, partitionsNamed(differing)),
				Remedy:  fmt.Sprintf(`"echolog topic describe %s" names the follower and the offset. Choose the right copy, and remove the other.`, differing[0].Topic),
			})
		}
		if c.HolesFound > 0 && len(e.Damaged[id]) == 0 {
			e.add(Finding{
				Kind: "damage-found", Severity: Notice, Brokers: []int32{id}, Runbook: runbook("a-damaged-partition"),
				Problem: fmt.Sprintf("since its start, broker %d has found %s on its disk; none is left", id, counted(int(c.HolesFound), "damaged range")),
				Remedy:  "Its log names the files. Check the disk, and replace it if this recurs.",
			})
		}
	}
	for _, broker := range e.Metadata.Brokers {
		if damaged := e.named(e.Damaged[broker.ID]); len(damaged) > 0 {
			e.add(Finding{
				Kind: Damaged, Severity: Critical, Brokers: []int32{broker.ID}, Partitions: damaged, Runbook: runbook("a-damaged-partition"),
				Problem: fmt.Sprintf("broker %d has damage in %s", broker.ID, partitionsNamed(damaged)),
				Remedy: fmt.Sprintf(`It is mended from any replica that has a sound copy, so start the brokers that are down. If it stays, "echolog topic recover %s --partition %d" says what would be lost.`,
					damaged[0].Topic, damaged[0].Partition),
			})
		}
	}
}
