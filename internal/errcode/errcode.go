// Package errcode has the errors that travel between clients and brokers: a
// code for programs, and a message for people. It is not a public API.
package errcode

import (
	"context"
	"errors"
	"fmt"
)

// Code is the cause of a failure as it travels on the wire. Codes below 1000
// have Kafka's number and meaning. A Code is an error, so errors.Is finds it.
type Code int16

// The numbers are part of the protocol and never change.
const (
	Internal                     Code = -1
	OK                           Code = 0
	OffsetOutOfRange             Code = 1
	CorruptBatch                 Code = 2
	UnknownTopic                 Code = 3
	LeaderNotAvailable           Code = 5
	NotLeader                    Code = 6
	TimedOut                     Code = 7
	TooLarge                     Code = 10
	OffsetMetadataTooLarge       Code = 12
	CoordinatorLoading           Code = 14
	CoordinatorNotAvailable      Code = 15
	NotCoordinator               Code = 16
	InvalidTopic                 Code = 17
	NotEnoughReplicas            Code = 19
	NotEnoughReplicasAfterAppend Code = 20
	InvalidAcks                  Code = 21
	IllegalGeneration            Code = 22
	InconsistentGroupProtocol    Code = 23
	InvalidGroup                 Code = 24
	UnknownMember                Code = 25
	InvalidSessionTimeout        Code = 26
	RebalanceInProgress          Code = 27
	InvalidTimestamp             Code = 32
	UnsupportedVersion           Code = 35
	TopicExists                  Code = 36
	InvalidPartitions            Code = 37
	InvalidReplicas              Code = 38
	InvalidAssignment            Code = 39
	InvalidSetting               Code = 40
	NotController                Code = 41
	InvalidRequest               Code = 42
	UnsupportedFormat            Code = 43
	OutOfOrderSequence           Code = 45
	StaleProducerEpoch           Code = 47
	StorageFailure               Code = 56
	UnknownProducer              Code = 59
	GroupNotEmpty                Code = 68
	UnknownGroup                 Code = 69
	StaleLeaderEpoch             Code = 74
	UnknownLeaderEpoch           Code = 75
	UnsupportedCompression       Code = 76
	MemberIDRequired             Code = 79
	GroupFull                    Code = 81
	FencedInstance               Code = 82
	GroupSubscribed              Code = 86
	InvalidRecord                Code = 87
	FencedMemberEpoch            Code = 110
	UnreleasedInstance           Code = 111
	UnsupportedAssignor          Code = 112
	StaleMemberEpoch             Code = 113
	InvalidRegex                 Code = 128
	TransactionLimit             Code = 44
	InvalidTransactionState      Code = 48
	UnknownTransactionProducer   Code = 49
	InvalidTransactionTimeout    Code = 50
	ConcurrentTransactions       Code = 51
	UnstableOffsets              Code = 88
	FencedProducer               Code = 90
	UnknownTransaction           Code = 105
	MustAbort                    Code = 120
	TopicDenied                  Code = 29
	GroupDenied                  Code = 30
	ClusterDenied                Code = 31
	UnsupportedMechanism         Code = 33
	IllegalSASLState             Code = 34
	TransactionalIDDenied        Code = 53
	SecurityDisabled             Code = 54
	AuthenticationFailed         Code = 58
	ResourceNotFound             Code = 91
	DuplicateResource            Code = 92
	UnacceptableCredential       Code = 93
	OverQuota                    Code = 89
	DiskFull                     Code = 1000
	PartitionOffline             Code = 1001
	UnknownPartition             Code = 1002
	ForgottenProducer            Code = 1003
	FeatureLevelTooLow           Code = 1010
	UpgradeBlocked               Code = 1011
	WrittenByOthers              Code = 1020
	OtherSource                  Code = 1021
	GroupMoved                   Code = 1022
)

type codeInfo struct {
	name      string
	retriable bool
}

var codes = map[Code]codeInfo{
	Internal:                     {"internal error", false},
	OK:                           {"ok", false},
	OffsetOutOfRange:             {"offset out of range", false},
	CorruptBatch:                 {"corrupt batch", false},
	UnknownTopic:                 {"unknown topic", false},
	LeaderNotAvailable:           {"leader not available", true},
	NotLeader:                    {"not leader", true},
	TimedOut:                     {"timed out", true},
	TooLarge:                     {"too large", false},
	OffsetMetadataTooLarge:       {"offset metadata too large", false},
	CoordinatorLoading:           {"coordinator loading", true},
	CoordinatorNotAvailable:      {"coordinator not available", true},
	NotCoordinator:               {"not coordinator", true},
	InvalidTopic:                 {"invalid topic", false},
	NotEnoughReplicas:            {"not enough replicas", true},
	NotEnoughReplicasAfterAppend: {"not enough replicas after append", true},
	InvalidAcks:                  {"invalid acks", false},
	IllegalGeneration:            {"illegal generation", false},
	InconsistentGroupProtocol:    {"inconsistent group protocol", false},
	InvalidGroup:                 {"invalid group", false},
	UnknownMember:                {"unknown member", false},
	InvalidSessionTimeout:        {"invalid session timeout", false},
	RebalanceInProgress:          {"rebalance in progress", false},
	InvalidTimestamp:             {"invalid timestamp", false},
	UnsupportedVersion:           {"unsupported version", false},
	TopicExists:                  {"topic exists", false},
	InvalidPartitions:            {"invalid partition count", false},
	InvalidReplicas:              {"invalid replica count", false},
	InvalidAssignment:            {"invalid replica assignment", false},
	InvalidSetting:               {"invalid setting", false},
	NotController:                {"not controller", true},
	InvalidRequest:               {"invalid request", false},
	UnsupportedFormat:            {"unsupported batch format", false},
	OutOfOrderSequence:           {"out of order sequence", false},
	StaleProducerEpoch:           {"stale producer epoch", false},
	StorageFailure:               {"storage failure", true},
	UnknownProducer:              {"unknown producer", false},
	GroupNotEmpty:                {"group not empty", false},
	UnknownGroup:                 {"unknown group", false},
	StaleLeaderEpoch:             {"stale leader epoch", true},
	UnknownLeaderEpoch:           {"unknown leader epoch", true},
	UnsupportedCompression:       {"unsupported compression", false},
	MemberIDRequired:             {"member id required", false},
	GroupFull:                    {"group full", false},
	FencedInstance:               {"fenced instance", false},
	InvalidRecord:                {"invalid record", false},
	GroupSubscribed:              {"group subscribed to topic", false},
	FencedMemberEpoch:            {"fenced member epoch", false},
	UnreleasedInstance:           {"unreleased instance", false},
	UnsupportedAssignor:          {"unsupported assignor", false},
	StaleMemberEpoch:             {"stale member epoch", false},
	InvalidRegex:                 {"invalid regular expression", false},
	TransactionLimit:             {"past a limit of transactions", false},
	InvalidTransactionState:      {"invalid transaction state", false},
	UnknownTransactionProducer:   {"producer id does not belong to the transactional id", false},
	InvalidTransactionTimeout:    {"invalid transaction timeout", false},
	ConcurrentTransactions:       {"the last transaction is still ending", true},
	UnstableOffsets:              {"offsets are pending in a transaction", true},
	FencedProducer:               {"fenced producer", false},
	UnknownTransaction:           {"unknown transactional id", false},
	MustAbort:                    {"the transaction must be aborted", false},
	TopicDenied:                  {"not authorized for the topic", false},
	GroupDenied:                  {"not authorized for the group", false},
	ClusterDenied:                {"not authorized for the cluster", false},
	UnsupportedMechanism:         {"unsupported mechanism", false},
	IllegalSASLState:             {"login out of order", false},
	TransactionalIDDenied:        {"not authorized for the transactional id", false},
	SecurityDisabled:             {"not logged in", false},
	AuthenticationFailed:         {"authentication failed", false},
	ResourceNotFound:             {"not found", false},
	DuplicateResource:            {"exists already", false},
	UnacceptableCredential:       {"unacceptable credential", false},
	OverQuota:                    {"over quota", true},
	DiskFull:                     {"disk full", true},
	PartitionOffline:             {"partition offline", true},
	UnknownPartition:             {"unknown partition", false},
	ForgottenProducer:            {"forgotten producer", false},
	FeatureLevelTooLow:           {"feature level too low", false},
	UpgradeBlocked:               {"upgrade blocked", false},
	WrittenByOthers:              {"written by others", false},
	OtherSource:                  {"mirror of another source", false},
	GroupMoved:                   {"group has moved", false},
}

func (c Code) Error() string {
	if info, known := codes[c]; known {
		return info.name
	}
	return fmt.Sprintf("error code %d", int16(c))
}

// Retriable reports whether the same request may succeed later, or elsewhere.
func (c Code) Retriable() bool { return codes[c].retriable }

// Error is a Code with a message that names the cause and the remedy.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message,omitempty"`
}

// Errorf returns an *Error. Format users' text with %q.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Message == "" {
		return e.Code.Error()
	}
	return e.Code.Error() + ": " + e.Message
}

func (e *Error) Unwrap() error { return e.Code }

// Err returns e as an error, and nil for a nil e.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

// AsError returns the wire form of err, which is nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if wire, ok := errors.AsType[*Error](err); ok {
		return wire
	}
	if code, ok := errors.AsType[Code](err); ok {
		return &Error{Code: code}
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return &Error{Code: TimedOut}
	}
	return &Error{Code: Internal, Message: err.Error()}
}

// Of returns the code that err has on the wire, which is OK for nil.
func Of(err error) Code {
	if err == nil {
		return OK
	}
	return AsError(err).Code
}
