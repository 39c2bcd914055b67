package main

// listedCosts are faults in what saves time or memory.
var listedCosts = []fault{
	{
		"a writer waits for a trimmed file to be freed", "storage/sweeper.go",
		"sizeBytes < minSweptBytes ||", "true ||", "./storage TestNoWriterWaitsForALargeFileToBeFreed",
	},
	{
		"logs under heavy load all settle at once", "storage/journal.go",
		"j.earnTurns(len(j.writing.data))", "", "./storage TestLogsUnderHeavyLoadSettleInTurn",
	},
	{
		"a read ahead passes the stable offset", "replica/read_ahead.go",
		" && a.wanted.until <= wanted.until", "", "./replica TestAReadAheadGivesNoReaderMore",
	},
	{
		"small writes pile up in the page cache", "storage/write_back.go",
		" || dirtyBytes >= writeStepBytes || waited", " && waited", "./storage TestSmallWritesGoToTheDiskInSteps",
	},
	{
		"medium groups of few logs take the journal", "storage/journal_load.go",
		"Swap(0) >= minMediumLogs", "Swap(0) >= 1", "./storage TestMediumGroupsTakeTheJournalWhileManyLogsWriteThem",
	},
	{
		"medium groups take the journal of a saturated disk", "storage/journal_load.go",
		" && period >= load.pausedUntil", "", "./storage TestMediumGroupsSeldomTakeTheJournal",
	},
	{
		"a read ahead serves a smaller read", "replica/read_ahead.go",
		" && a.wanted.maxBytes <= wanted.maxBytes", "", "./replica TestWhatWasReadAheadServesOneReadThatItFits",
	},
	{
		"a read ahead is never dropped", "replica/read_ahead.go",
		"a.dropped = !a.begunAt.After(begunBy)", "a.dropped = false", "./replica TestAReadAheadIsDroppedWithTimeOrWithItsTerm",
	},
	{
		"reads ahead take all of the tails' memory", "replica/read_ahead.go",
		"h.config.TailBytes/aheadShares", "h.config.TailBytes", "./replica TestReadsAheadLeaveHalfOfTheMemoryToTheTails",
	},
}
