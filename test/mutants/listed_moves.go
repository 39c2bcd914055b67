package main

var listedMoves = []fault{
	{
		"a move ends before its new replicas are in sync", "zkmeta/controller/move.go",
		"ready, leaving := s.SafeOnNewReplicas(p.topic.record.Settings.MinISR), s.Removing()", "ready, leaving := s.Move.Phase != tree.Queued && len(p.stayingISR(s.Removing())) > 0, s.Removing()", "",
	},
	{
		"a move leaves fewer holders than it found", "zkmeta/tree/move.go",
		"max(s.Move.Holders, minISR)", "minISR", "./zkmeta/controller TestAMoveWaitsWhileItWouldLeaveFewerHolders",
	},
	{
		"a leader is moved off without a handover", "zkmeta/controller/move.go",
		"		c.setPhase(p, tree.HandingOver)\n", "		c.revokeLeader(p, \"moving\")\n", "./zkmeta/controller TestALeaderThatIsMovedOffHandsOverFirst",
	},
	{
		"nobody reads a log before its other copies go", "replica/vouch.go",
		"case probe.Vouch == codec.VouchRead && !fresh:", "case !fresh && false:", "./test/cluster TestReplicasMove",
	},
	{
		"a broker returns to a partition within a leader epoch", "zkmeta/controller/move.go",
		" || !c.fenceFormer(p, added)", "", "./zkmeta/controller TestABrokerThatComesBackToAPartitionMeetsANewLeaderEpoch",
	},
	{
		"a former replica keeps its log", "server/broker/former.go",
		"(givenUp || state.Leader != codec.NoMember) &&", "givenUp &&", "",
	},
	{
		"a rebuild ignores where a partition has moved", "zkmeta/controller/move_replicas.go",
		"if later == nil ||", "if true || later == nil ||", "./zkmeta/controller TestAReplicaThatMissedItsRemovalDoesNotWinARebuild",
	},
	{
		"an election does not hear of a later move", "replica/placement.go",
		"return new(p.placement.stored)", "return nil", "./replica TestAProbeLearnsOfAMoveThatOnlyTheDiskKnows",
	},
	{
		"a former replica forgets where its partition went", "server/broker/former.go",
		"if stored.Generation < latest.Generation {", "if false {", "./test/cluster TestARebuildFindsAPartitionThatMovedOffADeadBroker",
	},
	{
		"a paced copy never gains on a busy log", "replica/rules/pace.go",
		"float64(writtenBytes-p.writtenBytes)", "0", "./replica/rules TestACopyGainsOnTheLogAtItsRate",
	},
	{
		"a new replica gets records before any old one knows of the move", "replica/copy.go",
		"&& p.placementPending() {", "&& false {", "./replica TestALeaderStoresTheMoveBeforeItSends",
	},
	{
		"a forgotten move costs a log its records", "server/broker/former.go",
		"if former.forgotten && !unused {", "if false {", "./server/broker TestOfAForgottenMove",
	},
	{
		"copies begin all at once under load", "zkmeta/controller/move.go",
		"|| !c.spacedOut(p, added) ", "", "./zkmeta/controller TestCopiesAreSpaced",
	},
	{
		"a rebuild trusts a log that is being copied anew", "zkmeta/controller/rebuild_election.go",
		" || log.Partial", "", "./zkmeta/controller TestALogThatIsBeingCopiedAnew",
	},
	{
		"a log that is copied anew does not say so", "replica/partial.go",
		"p.log.SetPartial(true)", "", "./replica TestALogThatIsCopiedAnew",
	},
	{
		"a backlog is never synced", "storage/retention.go",
		"l.syncBacklog()", "", "./storage TestABacklogIsSynced",
	},
	{
		"an identity that was not stored passes for stored", "storage/identity.go",
		"<-l.identityStored != nil {", "<-l.identityStored != nil && false {", "./storage TestNewReplicasAreStored",
	},
	{
		"a view lacks a broker that its states name", "zkmeta/brokers.go",
		" && !f.predates(controller, m.topicCache.catalog)", "", "./zkmeta TestBrokersAreReadAgain",
	},
}
