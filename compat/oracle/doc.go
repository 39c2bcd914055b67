// Package oracle sends the same requests to Apache Kafka and to EchoLog, and compares the replies
// field by field. It has only tests.
//
// A story is a short conversation. It is told once to each side, at every version of its APIs that
// EchoLog advertises; one such telling is a case. A version that Kafka 4 has dropped is compared
// with Kafka 3.9. Values that must differ, such as ports and ids, are compared by their role in
// the story. Any other difference fails the test, unless differences_test.go lists it.
//
//	go test -v ./oracle                          # one node each
//	go test -v ./oracle -run TestSecured         # with TLS, logins and ACLs
//	go test -tags long -v ./oracle               # and three nodes each
//	go test ./oracle -run TestOneNode/Fetch      # one API's stories
//	go test ./oracle -run TestDocs -update       # rewrite the tables of docs/kafka.md
//
// ORACLE_KAFKA and ORACLE_OLD_KAFKA may hold the addresses of single nodes of Kafka 4 and 3.9 that
// are running already, with oneNodeProperties. The flag -transcript prints every reply, and -mirror
// compares Kafka with itself, which shows whether a new story depends on chance.
package oracle
