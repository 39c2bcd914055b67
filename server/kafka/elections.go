package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	preferredElection = 0
	uncleanElection   = 1

	// maxElectionMillis outlasts a leader's delay before it makes way, a drain that fails, and a second try.
	maxElectionMillis = 15_000

	errPreferredLeaderNotAvailable errcode.Code = 80
	errNoEligibleLeader            errcode.Code = 83
	errElectionNotNeeded           errcode.Code = 84
)

func forElection(code errcode.Code) errcode.Code {
	if code == errcode.LeaderNotAvailable {
		return errPreferredLeaderNotAvailable
	}
	return forAdmin(code)
}

// electLeaders returns once the preferred replicas lead. Their handovers run side by
// side and by themselves, so awaiting them in turn takes as long as the slowest.
func (c *call) electLeaders(request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	defer c.limitTime(request.TimeoutMillis)()
	defer c.limitTime(maxElectionMillis)()
	query := codec.MetadataRequest{AllTopics: request.Topics == nil}
	for _, topic := range request.Topics {
		query.Topics = append(query.Topics, topic.Topic)
	}
	reply, refusal := c.MetadataForElections(query)
	if refusal == nil && request.ElectionType != preferredElection && request.ElectionType != uncleanElection {
		refusal = errcode.Errorf(errcode.InvalidRequest, "there is no election of type %d; ask for 0, which is preferred", request.ElectionType)
	}
	topics := make(map[string]*codec.TopicMetadata, len(reply.Topics))
	wanted := request.Topics
	for i, topic := range reply.Topics {
		if topics[topic.Name] = &reply.Topics[i]; query.AllTopics && refusal == nil {
			wanted = append(wanted, kmsg.ElectLeadersRequestTopic{Topic: topic.Name, Partitions: needingElection(&topic, request.ElectionType)})
		}
	}

	response := &kmsg.ElectLeadersResponse{ErrorCode: c.code(forAdmin, refusal)}
	for _, topic := range wanted {
		results := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			err := refusal
			if err == nil {
				err = c.elect(topics[topic.Topic], index, request.ElectionType)
			}
			results.Partitions = append(results.Partitions,
				kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: c.code(forElection, err), ErrorMessage: message(err)})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func needsElection(p *codec.PartitionMetadata, kind int8) bool {
	return p.Leader == codec.NoBroker || kind == preferredElection && p.Leader != p.Replicas[0]
}

func needingElection(topic *codec.TopicMetadata, kind int8) (indexes []int32) {
	for index := range topic.Partitions {
		if needsElection(&topic.Partitions[index], kind) {
			indexes = append(indexes, int32(index))
		}
	}
	return indexes
}

func (c *call) elect(topic *codec.TopicMetadata, index int32, kind int8) error {
	switch {
	case index < 0 || int(index) >= len(topic.Partitions):
		return errcode.Errorf(errcode.UnknownTopic, "there is no partition %d of a topic %.255q", index, topic.Name)
	case !needsElection(&topic.Partitions[index], kind):
		return errcode.Errorf(errElectionNotNeeded, "broker %d leads the partition", topic.Partitions[index].Leader)
	case kind == uncleanElection:
		return errcode.Errorf(errNoEligibleLeader,
			`no election ever gives up acknowledged records; "echolog topic recover" shows what would be lost, and does it if you agree`)
	}
	return c.AwaitPreferredLeader(codec.PartitionID{Topic: topic.ID, Index: index})
}
