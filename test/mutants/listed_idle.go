package main

// listedIdle are faults that leave an idle partition asleep for too long, or never let it sleep.
var listedIdle = []fault{
	{
		"a quiesced follower is not told of a purge", "replica/rules/leader.go",
		"l.tellQuiesced()", "", "./replica TestAPurgeWaitsForAQuiescedFollower",
	},
	{
		"an older follower is quiesced", "replica/lead.go",
		"peerVersion >= codec.PeerVersionQuiescence", "true", "./replica TestAnOlderFollowerIsNeitherQuiesced",
	},
	{
		"a lost answer to a quiesced follower is not repeated", "replica/rules/quiesce.go",
		"l.PutBack(f.member.ID)", "", "./replica/rules TestAnAnswerToAQuiescedFollowerIsRepeated",
	},
	{
		"time spent dozing counts as lag", "replica/rules/isr.go",
		"if l.dozed {", "if false {", "./replica/rules TestTimeSpentDozingIsNoLag",
	},
	{
		"an event does not end dozing", "replica/partition.go",
		"\tp.dozes = false\n", "", "./replica TestDozingEndsWithWhateverNeedsATick",
	},
	{
		"an idle follower is never quiesced", "replica/follow.go",
		"answer.Verdict == codec.Quiesce &&", "false &&", "./replica TestAnIdlePartitionDoesNextToNothing",
	},
	{
		"a link of quiesced followers falls silent", "server/broker/follow.go",
		"if !answered.Swap(false) {", "if false {", "./server/broker TestALinkOfQuiescedFollowersStaysUp",
	},
}
