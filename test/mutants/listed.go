package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/echolog/echolog/test/sim/runner"
)

// maxSeeds may run before a fault counts as missed.
const maxSeeds = 300

// A fault replaces the one place in file that has the text of a safeguard.
type fault struct {
	name, file, safeguard, replacement string
	// test must fail, and is "PACKAGE TEST". If it is empty, some seed of the simulator must.
	test string
}

var listed = []fault{
	{
		"nothing is synced", "storage/sync.go",
		"err := file.Sync()", "err := error(nil); _ = file", "",
	},
	{
		"the journal is not synced", "storage/journal_files.go",
		"return files.handle.Sync()", "return nil", "",
	},
	{
		"the journal is not redone", "storage/redo.go",
		"if len(batches) == 0 && !raisesBound {", "if true {", "",
	},
	{
		"a journal file is written over while a log needs it", "storage/journal_files.go",
		"f.claims == 0 && f != fs.current", "f != fs.current && f.claims >= 0", "./storage TestAFailedSyncOfASegmentLeavesItsBatchesInTheJournal",
	},
	{
		"a failed sync of a segment releases the journal", "storage/journal_claims.go",
		"if settled {", "if true {", "./storage TestAFailedSyncOfASegmentLeavesItsBatchesInTheJournal",
	},
	{
		"redo ignores the era", "storage/redo.go",
		"segmentKey{l.partition, m.era,", "segmentKey{l.partition, key.era,", "./storage TestRedoBringsBackNothingThatWasRemoved",
	},
	{
		"a new log takes the era of a deleted one", "storage/open.go",
		"m.era = max(m.era, nextEra)", "_ = nextEra", "./storage TestRedoBringsBackNothingThatWasRemoved",
	},
	{
		"an era goes on after recovery has dropped journaled batches", "storage/journal_debts.go",
		"if !l.eraSpent {", "if true {", "./storage TestAnEntryThatRecoveryDroppedDoesNotOverwriteItsSuccessor",
	},
	{
		"damage to the journal passes for a torn write", "storage/redo.go",
		"plan.confirmed = entry.confirmed", "_ = plan", "./storage TestDamageToTheJournalIsAHoleInEachLogThatItTouches",
	},
	{
		"a stale leader epoch is accepted", "replica/partition.go",
		"leaderEpoch != codec.NoEpoch && leaderEpoch < state.LeaderEpoch:", "false:", "",
	},
	{
		"a follower keeps a tail that its leader lacks", "replica/rules/isr.go",
		"shared.Epoch == pull.From.Epoch && pull.From.Offset <= shared.Offset", "shared.Offset >= 0 && pull.From.Offset <= l.endOffset", "",
	},
	{
		"min-isr is ignored", "replica/rules/leader.go",
		"return l.ISRSize() >= int(l.term.MinISR)", "return true", "",
	},
	{
		"the checkpoint's epoch is ignored", "replica/rules/rules.go",
		" && l.Epochs.At(checkpoint.Offset-1) == checkpoint.Epoch", "", "",
	},
	{
		"acks=all does not wait for the checkpoint", "replica/partition.go",
		"if _, unconfirmed := p.leader.Report(); unconfirmed {",
		"if report, unconfirmed := p.leader.Report(); unconfirmed { p.awaitingCommit.acknowledgeUpTo(report.Watermark.Offset)", "",
	},
	{
		"a retried batch is stored again", "storage/stage.go",
		"l.checkProducer(b, number); duplicate || err != nil {", "l.checkProducer(b, number); false {", "",
	},
	{
		"a leader ignores its lease", "server/broker/broker.go",
		"Leased: b.Leased,", "Leased: func() bool { return true },", "",
	},
	{
		"acks=1 is answered before the sync", "replica/sync.go",
		"synced := p.log.SyncedOffset()", "synced := p.log.SyncedOffset(); p.awaitingSync.acknowledgeUpTo(p.log.EndOffset())", "",
	},
	{
		"the watermark ignores a proposed ISR", "replica/rules/leader.go",
		", l.leastSynced(l.proposedISR))", ")", "./replica/rules TestWatermarkWaitsForOldAndNewMembersWhileAChangeIsInFlight",
	},
	{
		"a follower acknowledges what it has not synced", "replica/follow.go",
		"p.applySynced()", "p.step(rules.Synced{Offset: end.Offset})", "",
	},
	{
		"a follower skips the CRC check", "replica/follow.go",
		"eachBatch(answer.Batches, codec.Batch.CheckCRC)", "error(nil)", "./replica TestFollowerStoresNoBatchThatChangedOnItsWay",
	},
	{
		"a read is not done again after a truncation overtakes it", "storage/read.go",
		"case l.outdated(&v, err):\n\t\tcase err != nil ||", "case err != nil ||", "./replica TestReadThatATruncationOvertakesIsDoneAgain",
	},
	{
		"an answer outlives its leader's term", "replica/lead.go",
		"if err != nil || p.leader != leader {", "if err != nil {", "./replica TestAnswerReadAcrossTheEndOfItsTermIsNotSent",
	},
	{
		"the tail cache keeps no reference for a reader", "replica/tail.go",
		"into.add(entry.batch, entry.owner.Retain())", "into.add(entry.batch, entry.owner)", "./replica TestReaderKeepsItsBatchesWhenTheTailCacheDropsThem",
	},
	{
		"compaction never sees that it was overtaken", "storage/compact.go",
		"overtaken(current *manifest) bool {", "overtaken(current *manifest) bool { if true { return false }", "./storage TestAPassThatIsOvertakenChangesNothingMore",
	},
	{
		"a new segment's directory is not synced", "storage/write.go",
		"if err == nil {\n\t\terr = l.fs.SyncDir(l.path)\n\t}", "", "./storage TestACrashLeavesNoManifestThatNamesAMissingFile",
	},
	{
		"a late marker ends the next transaction", "storage/stage_transaction.go",
		"case marker.Number <= s.number, ", "case ", "",
	},
	{
		"a write opens a transaction that has ended since it was verified", "storage/stage_transaction.go",
		"case number != 0 && number <= s.number:", "case false:", "./storage TestWhatMayFollowATransaction",
	},
	{
		"the markers of a transaction leave before its decision commits", "server/transaction/machine.go",
		"m.out.After(delivery.AfterRecord,", "m.out.After(0,", "./server/transaction TestMarkersWaitForTheDecisionAndFollowOneThatSeemedToFail",
	},
	{
		"the stable offset ignores open transactions", "replica/read.go",
		"p.log.StableOffset(committed.Offset)", "committed.Offset", "",
	},
	{
		"a record of an aborted transaction supersedes its key", "storage/superseded.go",
		"if void || err != nil {", "if void && b.IsControl() || err != nil {", "",
	},
	{
		"a fenced producer takes its transactional id back", "server/transaction/rules/requests.go",
		"case caller != nobody && !h.isCurrent(caller) && !h.isPrevious(caller):", "case false:", "",
	},
	{
		"a new coordinator forgets what was reserved", "server/transaction/rules/reservation.go",
		"h.mayBeOpen = len(h.reserved) > 0", "h.reserved = nil", "",
	},
	{
		"a new coordinator leaves the reservation out of a stored transaction", "server/transaction/rules/reservation.go",
		"union(h.open, h.reserved), nil", "h.open, nil", "./server/transaction/rules TestTransactionsAreWholeAndEndWhateverHappens",
	},
	{
		"a new coordinator disowns a transaction that began in a reservation", "server/transaction/rules/ending.go",
		"&& has(h.reserved, p) {", "&& false {", "./server/transaction/rules TestTransactionsAreWholeAndEndWhateverHappens",
	},
}

func plantListed(scratch string, wanted *regexp.Regexp) error {
	caught, missed := 0, 0
	for _, f := range slices.Concat(listed, listedMoves, listedMending, listedCosts, listedIdle) {
		if !wanted.MatchString(f.name) {
			continue
		}
		hunt := f.runTest
		if f.test == "" {
			hunt = f.simulate
		}
		finding, err := hunt(scratch, runner.Edit{File: f.file, Old: f.safeguard, New: f.replacement})
		if err != nil {
			missed++
			finding = "MISSED: " + err.Error()
		} else {
			caught++
		}
		fmt.Printf("%s: %.300s\n", f.name, finding)
	}
	if missed > 0 {
		return fmt.Errorf("%d caught, %d missed", caught, missed)
	}
	fmt.Printf("%d caught, none missed\n", caught)
	return nil
}

// simulate returns the first violation that the simulator reports.
func (fault) simulate(scratch string, edit runner.Edit) (string, error) {
	simulator, err := runner.Build(scratch, edit)
	if err != nil {
		return "", err
	}
	failures := simulator.RunAll(1, maxSeeds, 1).Failures
	if len(failures) == 0 {
		return "", fmt.Errorf("%d seeds passed", maxSeeds)
	}
	finding, _, _ := strings.Cut(failures[0].Err.Error(), "\n")
	return fmt.Sprintf("seed %d: %s", failures[0].Seed, finding), nil
}

// failedTest tells a test that fails from a build that does.
var failedTest = regexp.MustCompile(`--- FAIL: \w+`)

func (f fault) runTest(scratch string, edit runner.Edit) (string, error) {
	overlay, err := runner.WriteOverlay(scratch, edit)
	if err != nil {
		return "", err
	}
	pkg, test, _ := strings.Cut(f.test, " ")
	command := exec.Command("go", "test", "-vet=off", "-failfast", "-run", test, pkg)
	// A test that builds the binary gets the fault in that too.
	command.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
	output, _ := command.CombinedOutput() // It is meant to fail.
	if !failedTest.Match(output) {
		return "", fmt.Errorf("%s did not fail: %s", f.test, output)
	}
	return string(failedTest.Find(output)), nil
}
