// Package txnscript takes Kafka clients through one script of transactions, on EchoLog or on
// Apache Kafka. They commit, abort and fence, with readers of both isolation levels, and with
// offsets in the transaction.
//
// A client is a program that takes one command a line, and answers each with a line:
//
//	open NAME ID             start a producer with a transactional id, in place of any of that name
//	open NAME ID GROUP TOPIC the same, with a consumer of the topic in the group
//	begin NAME               begin a transaction
//	send NAME TOPIC VALUE... write the first value to partition 0, and so on, and flush
//	copy NAME TOPIC COUNT    write the consumer's next records to the same partitions of a topic, flush,
//	                         and add the consumer's offsets to the transaction
//	commit NAME, abort NAME  end the transaction. An abort takes the consumer back to its group's offsets
//	read ISOLATION TOPIC     read from the start to the end, as read_committed or read_uncommitted
//
// The answer is "ok", followed by any values that were read; "fenced"; "aborted", if the client chose
// to abort in place of a commit; or "failed" and the cause.
//
// This package is not a public Go API.
package txnscript
