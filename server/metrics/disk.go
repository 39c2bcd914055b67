package metrics

import (
	"context"
	"time"
)

// diskTimeout is how long a scrape waits for the disk. It matters most when that hangs.
const diskTimeout = time.Second

var (
	diskFree = gauge("echolog_disk_free_bytes", "Free space on the data directory's file system.")
	diskSize = gauge("echolog_disk_size_bytes", "Size of the data directory's file system.")
	diskHung = gauge("echolog_disk_hung", "1 while a call to the disk has taken longer than replica-lag.")

	journalUsed     = gauge("echolog_journal_used_bytes", "Size of the journal's files that cannot be written over yet.")
	journalCapacity = gauge("echolog_journal_capacity_bytes", "Size that the journal may grow to.")
	journalFailing  = gauge("echolog_journal_failing", "1 if the latest write to the journal failed.")
)

func (s scrape) disk() {
	s.put(diskHung, count(s.Broker.DiskHang() != nil))
	journal := s.Dir.Journal()
	s.put(journalUsed, journal.UsedBytes)
	s.put(journalCapacity, journal.CapacityBytes)
	s.put(journalFailing, count(journal.Failure != nil))
	ctx, cancel := context.WithTimeout(context.Background(), diskTimeout)
	defer cancel()
	if freeBytes, totalBytes, err := s.Broker.DiskSpace(ctx); err == nil {
		s.put(diskFree, freeBytes)
		s.put(diskSize, totalBytes)
	}
}
