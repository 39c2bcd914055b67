package kafka

import (
	"github.com/echolog/echolog/internal/errcode"
)

// Kafka's codes that the native protocol does not use.
const (
	// errTransactionsDenied is one of the two codes at which librdkafka stops asking.
	errTransactionsDenied errcode.Code = 53
)

// firstOwnCode is where the codes that Kafka lacks begin.
const firstOwnCode = 1000

// A translation gives the code that Kafka's clients expect from one kind of request.
type translation func(errcode.Code) errcode.Code

// forAdmin replaces our own codes with Kafka's nearest. The others build on it.
func forAdmin(code errcode.Code) errcode.Code {
	switch code {
	case errcode.DiskFull:
		return errcode.StorageFailure
	case errcode.PartitionOffline:
		return errcode.LeaderNotAvailable
	case errcode.FeatureLevelTooLow, errcode.UpgradeBlocked:
		return errcode.UnsupportedVersion
	case errcode.ForgottenProducer:
		return errcode.UnknownProducer
	case errcode.UnknownPartition:
		return errcode.UnknownTopic
	default:
	}
	switch {
	case code < firstOwnCode:
		return code
	case code.Retriable():
		return errcode.TimedOut
	default:
		return errcode.InvalidRequest
	}
}

// forProduce says "not leader" of every failover, which all clients retry.
func forProduce(code errcode.Code) errcode.Code {
	switch code = forAdmin(code); code {
	case errcode.LeaderNotAvailable, errcode.NotController, errcode.StaleLeaderEpoch, errcode.UnknownLeaderEpoch:
		return errcode.NotLeader
	default:
		return code
	}
}

// forRead says "not leader" of all that passes: kafka-python hands the other
// retriable codes to the application. Only a client that sent an epoch can get
// the two codes about epochs.
func forRead(code errcode.Code) errcode.Code {
	if code.Retriable() && code != errcode.StaleLeaderEpoch && code != errcode.UnknownLeaderEpoch {
		return errcode.NotLeader
	}
	if code == errcode.InvalidTopic { // Kafka only looks the name up.
		return errcode.UnknownTopic
	}
	return forAdmin(code)
}

// forReadByID tells an unknown topic from an unknown partition.
func forReadByID(code errcode.Code) errcode.Code {
	if code == errcode.UnknownTopic || code == errcode.InvalidTopic {
		return errUnknownTopicID
	}
	return forRead(code)
}

func forMetadata(code errcode.Code) errcode.Code {
	if code.Retriable() {
		return errcode.LeaderNotAvailable
	}
	return forAdmin(code)
}

func forInitProducer(code errcode.Code) errcode.Code {
	if code.Retriable() {
		return errcode.CoordinatorLoading
	}
	return forAdmin(code)
}

// code returns err as the reply carries it, and notes it for the metrics.
func (c *call) code(translate translation, err error) int16 {
	c.Note(err)
	return int16(translate(errcode.Of(err)))
}

// message is null for success.
func message(err error) *string {
	if err == nil {
		return nil
	}
	if text := errcode.AsError(err).Message; text != "" {
		return &text
	}
	return new(err.Error())
}
