package main

// listedMending are faults that keep a hole from being mended, or mend it wrongly.
var listedMending = []fault{
	{
		"a recovery trusts a guessed epoch", "zkmeta/controller/salvage.go",
		"return hole.From", "return end", "./zkmeta/controller TestRecoveryKeepsTheReplicaThatLosesLeast",
	},
	{
		"a recovery trusts the plan of a broker that has left", "zkmeta/controller/recover.go",
		"!c.isLive(plan.Replica)", "false", "./zkmeta/controller TestRecoveryTrustsNoPlan",
	},
	{
		"a halted log aborts what is open behind its hole", "storage/judge.go",
		"g.firstHole(offset) != nil) {", "g.holes != nil) {", "./storage TestATransactionThatBeginsBehindTheHole",
	},
	{
		"a salvage forgets the epochs of its gaps", "storage/salvage.go",
		"s.historyEnd = max(first, l.historyEnd())", "", "./storage TestEpochsThatBeginInAGapAreKept",
	},
	{
		"a salvage guesses the earlier epoch", "storage/salvage_gaps.go",
		"s.Epochs[next].Offset--", "", "./storage TestAFollowerThatEndsInASalvagedGapGoesOn",
	},
	{
		"a salvage overlooks a missing file", "storage/salvage_strays.go",
		"stray.beginWith(missing)", "", "./storage TestASalvageWithoutManifestNamesAllThatItLoses",
	},
	{
		"a salvage trusts files that overlap", "storage/salvage_strays.go",
		"last >= 0 && stray", "last < -1 && stray", "./storage TestAnInterruptedSalvageWithoutManifestHidesNoLoss",
	},
	{
		"a salvage takes a missing marker for compacted", "storage/salvage_compacted.go",
		"stray.beginWith(stray.gap.missing)", "", "./storage TestASalvageOfACompactedLogWithoutManifestLetsNoAbortedRecordCommit",
	},
	{
		"a salvage takes a missing first file for a trim", "storage/salvage.go",
		"min(first, l.halted.trimmedOffset)", "first", "./storage TestASalvageWithoutManifestTellsAMissingFirstFileFromATrim",
	},
	{
		"a rebuild overlooks another replica's damaged end", "zkmeta/controller/salvage.go",
		"Until: formerEnd(other)", "Until: other.Log.Offset", "./zkmeta/controller TestRecoveryInARebuildCountsTheDamagedEndOfAnotherReplica",
	},
	{
		"a purge does not wait for the followers' compaction", "replica/rules/leader.go",
		"offset = min(offset, l.followers[i].pull.CleanedOffset)", "_ = i", "./replica TestALostTombstoneAndALostValueMendEachOther",
	},
	{
		"a pass claims a purge that it has not reached", "storage/compact.go",
		"max(next.purgedOffset, p.purgedSoFar())", "max(next.purgedOffset, p.purgeOffset)", "./storage TestAPassThatStopsAtAHoleClaimsNoPurgeBeyondIt",
	},
	{
		"a marker goes and the purged offset stays", "storage/compact.go",
		"if p.cleaner.purgedMarker {", "if false {", "./storage TestAPassThatPurgesAMarkerRaisesThePurgedOffset",
	},
	{
		"a copy with every record is refused", "storage/patch_fetch.go",
		"case belowToo &&", "case false && belowToo &&", "./storage TestHolesAtLiveValuesMendEachOtherBelowAPurge",
	},
	{
		"a copy that lacks a tombstone is taken", "storage/patch_fetch.go",
		"&& !lacksRecords ||", "&& !lacksRecords || records > 0 ||", "./storage TestNoDeletedKeyReturnsWithAPatch",
	},
	{
		"a blocked renewal fills nothing", "storage/mend.go",
		"p.inParts = true", "p.inParts = false", "./storage TestABlockedRenewalStillFillsWhatHasLostNoTombstone",
	},
	{
		"a source with a hole serves nothing", "storage/copy_range.go",
		"if hole.Until <= from {", "if true {", "./storage TestASourceServesWhatFollowsItsOwnHole",
	},
	{
		"a damaged batch is no witness", "storage/surveyor.go",
		"if w.contradicts(last, position, offset) {", "if (found == errEpochOrder || found == errOffsetOrder) && w.contradicts(last, position, offset) {", "./storage TestADamagedBatchStillShowsThatTheEpochBeforeItHasChanged",
	},
}
