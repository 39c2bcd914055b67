package kafka

import (
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/server/session"
)

const errNoReassignment errcode.Code = 85

// forReassignment spares Kafka's clients the codes that they would take for a missing API, or retry for minutes.
func forReassignment(code errcode.Code) errcode.Code {
	if code == errcode.FeatureLevelTooLow || code == errcode.PartitionOffline {
		return errcode.InvalidAssignment
	}
	return forAdmin(code)
}

type partitionName struct {
	topic string
	index int32
}

// alterReassignments differs from Kafka's in that it starts all of a plan or nothing.
// A cancel that finds no move is no fault of the plan: that move may just have ended.
func (c *call) alterReassignments(request *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	response := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	keepCounts := request.Version >= 1 && !request.AllowReplicationFactorChange
	if err := c.Authorize(codec.OpAlter, session.Cluster); err != nil {
		response.ErrorCode, response.ErrorMessage = c.code(forAdmin, err), message(err)
		return response
	}
	if response.AllowReplicationFactorChange = !keepCounts; len(request.Topics) == 0 {
		response.ErrorMessage = new("") // As Kafka's.
	}

	plan, faults := codec.PlanRequest{RateBytes: c.ThrottleBytes()}, map[partitionName]error{}
	var planErr error
	for _, topic := range request.Topics {
		described, topicErr := c.TopicToMove(topic.Topic)
		for _, p := range topic.Partitions {
			err := topicErr
			if err == nil {
				err = checkReassignment(&described, &p, keepCounts)
			}
			if faults[partitionName{topic.Topic, p.Partition}] = err; err == nil {
				plan.Moves = append(plan.Moves, codec.PartitionMove{Topic: topic.Topic, Partition: p.Partition, To: p.Replicas, Cancel: p.Replicas == nil})
			} else if p.Replicas != nil && planErr == nil {
				planErr = errcode.Errorf(errcode.InvalidAssignment, "nothing was started, since partition %d of %.255q is refused: %s", p.Partition, topic.Topic, *message(err))
			}
		}
	}
	if planErr == nil && len(plan.Moves) > 0 {
		_, planErr = c.Plan(plan)
	}
	for _, topic := range request.Topics {
		results := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			err := faults[partitionName{topic.Topic, p.Partition}]
			if err == nil {
				err = planErr
			}
			result := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(forReassignment, err)}
			if !errors.Is(err, errNoReassignment) {
				result.ErrorMessage = message(err)
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

// checkReassignment finds the faults that have codes of their own.
func checkReassignment(topic *codec.TopicMetadata, wanted *kmsg.AlterPartitionAssignmentsRequestTopicPartition, keepCount bool) error {
	if wanted.Partition < 0 || int(wanted.Partition) >= len(topic.Partitions) {
		return errcode.Errorf(errcode.UnknownPartition, "topic %s has partitions 0 to %d, and no partition %d", topic.Name, len(topic.Partitions)-1, wanted.Partition)
	}
	p := &topic.Partitions[wanted.Partition]
	count := len(p.Replicas)
	if p.MovingTo != nil {
		count = len(p.MovingTo)
	}
	switch {
	case wanted.Replicas == nil && p.MovingTo == nil:
		return errNoReassignment
	case wanted.Replicas != nil && keepCount && len(wanted.Replicas) != count:
		return errcode.Errorf(errcode.InvalidReplicas, "the partition has %d replicas and is given %d, which the request does not allow", count, len(wanted.Replicas))
	}
	return nil
}

// listReassignments shows a queued move as Kafka shows one that has begun.
func (c *call) listReassignments(request *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	wanted := make(map[partitionName]bool)
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			wanted[partitionName{topic.Topic, index}] = true
		}
	}
	moves, err := c.Moves()
	response := &kmsg.ListPartitionReassignmentsResponse{ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)}
	for _, move := range moves {
		if request.Topics != nil && !wanted[partitionName{move.Topic, move.Partition}] {
			continue
		}
		if len(response.Topics) == 0 || response.Topics[len(response.Topics)-1].Topic != move.Topic {
			response.Topics = append(response.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: move.Topic})
		}
		topic, removing := &response.Topics[len(response.Topics)-1], without(move.From, move.To)
		topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
			Partition: move.Partition, Replicas: slices.Concat(move.To, removing), AddingReplicas: without(move.To, move.From), RemovingReplicas: removing,
		})
	}
	return response
}

// without never returns nil, which kmsg may write as null.
func without(brokers, others []int32) []int32 {
	return slices.DeleteFunc(append([]int32{}, brokers...), func(id int32) bool { return slices.Contains(others, id) })
}

// assignmentOf returns the replicas of a new topic by partition, or nil if the controller is to choose.
func assignmentOf(given []kmsg.CreateTopicsRequestTopicReplicaAssignment) (assignment [][]int32, err error) {
	if len(given) > 0 {
		assignment = make([][]int32, len(given))
	}
	for _, p := range given {
		if p.Partition < 0 || int(p.Partition) >= len(given) || assignment[p.Partition] != nil {
			return nil, errcode.Errorf(errcode.InvalidAssignment, "partition %d is out of place: give each of the partitions 0 to %d once", p.Partition, len(given)-1)
		}
		assignment[p.Partition] = append([]int32{}, p.Replicas...)
	}
	return assignment, nil
}

// throttleConfigs are the two that kafka-reassign-partitions sets on brokers. Here both are one rate, of the whole cluster.
var throttleConfigs = []string{"follower.replication.throttled.rate", "leader.replication.throttled.rate"}

// minThrottleBytes is the slowest that a move runs. People set less to hold one up.
const minThrottleBytes = 1 << 10

// alterThrottle applies the changes to a broker's configs, which are deletions or set a throttle. The lowest rate counts.
func (c *call) alterThrottle(changes []codec.ConfigChange, validateOnly bool) error {
	named, lowestBytes := false, int64(0)
	for _, change := range changes {
		if named = named || slices.Contains(throttleConfigs, change.Name); change.Op == codec.ConfigDelete {
			continue
		}
		rateBytes, err := strconv.ParseInt(change.Value, 10, 64)
		if err != nil || rateBytes < 0 {
			return errcode.Errorf(errcode.InvalidSetting, "%s is %.64q; give bytes per second", change.Name, change.Value)
		}
		if rateBytes = max(rateBytes, minThrottleBytes); lowestBytes == 0 || rateBytes < lowestBytes {
			lowestBytes = rateBytes
		}
	}
	if !named {
		return nil
	}
	return c.SetThrottle(lowestBytes, validateOnly)
}

// placementConfigs are those of a broker that are shown only once set.
func (d *describer) placementConfigs(rack string) (configs []config) {
	if rack != "" {
		configs = append(configs, d.readOnly(kmsg.ConfigSourceStaticBrokerConfig, "broker.rack", settings.String, rack, "The flag --rack."))
	}
	for _, name := range throttleConfigs {
		if rateBytes := d.ThrottleBytes(); rateBytes != 0 {
			throttle := d.readOnly(kmsg.ConfigSourceDynamicBrokerConfig, name, settings.Long, formatInt(rateBytes), "The rate of the moves that Kafka's clients start, on every broker.")
			throttle.ReadOnly = false
			configs = append(configs, throttle)
		}
	}
	return configs
}
