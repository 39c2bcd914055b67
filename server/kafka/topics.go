package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// kafkaDefault asks for the default count of partitions or replicas.
const kafkaDefault = -1

var errAssignment = errcode.Errorf(errInvalidReplicaAssignment, "the controller places replicas; give counts and no assignment")

// limitTime applies an admin request's timeout. Kafka takes 0 to mean "begin,
// and do not wait"; here it leaves only the broker's own bound.
func (c *call) limitTime(timeoutMillis int32) (cancel func()) {
	return c.LimitTime(time.Duration(timeoutMillis) * time.Millisecond)
}

func (c *call) createTopics(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	response := kmsg.NewPtrCreateTopicsResponse()
	for i := range request.Topics {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic = request.Topics[i].Topic
		err := c.createTopic(&request.Topics[i], request.ValidateOnly, &result)
		result.ErrorCode, result.ErrorMessage = c.code(forAdmin, err), message(err)
		response.Topics = append(response.Topics, result)
	}
	return response
}

func (c *call) createTopic(topic *kmsg.CreateTopicsRequestTopic, validateOnly bool, result *kmsg.CreateTopicsResponseTopic) error {
	switch {
	case len(topic.ReplicaAssignment) > 0:
		return errAssignment
	case topic.NumPartitions == 0:
		return errcode.Errorf(errcode.InvalidPartitions, "0 partitions: give at least 1, or -1 for the default")
	case topic.ReplicationFactor == 0:
		return errcode.Errorf(errcode.InvalidReplicas, "0 replicas: give at least 1, or -1 for the default")
	}
	request := codec.CreateTopicRequest{
		Name: topic.Topic, Partitions: orDefault(topic.NumPartitions), Replicas: orDefault(int32(topic.ReplicationFactor)),
		Settings: make(map[string]string), ValidateOnly: validateOnly,
	}
	for _, config := range topic.Configs {
		if err := putSetting(request.Settings, config.Name, config.Value); err != nil {
			return err
		}
	}
	created, err := c.CreateTopic(request)
	if err != nil {
		return err
	}
	configs, err := topicConfigs(&created)
	for _, config := range configs {
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: config.Name, Value: config.Value, Source: int8(config.Source)})
	}
	result.NumPartitions, result.ReplicationFactor = int32(len(created.Partitions)), int16(len(created.Partitions[0].Replicas))
	return err
}

// orDefault translates a count: the core's word for the default is 0, which Kafka refuses.
func orDefault(count int32) int32 {
	if count == kafkaDefault {
		return 0
	}
	return count
}

// putSetting adds one of Kafka's topic configs under our name. One that we lack is an error.
func putSetting(into map[string]string, kafkaName string, kafkaValue *string) error {
	name, value, err := settings.FromKafka(kafkaName, orEmpty(kafkaValue))
	if err == nil {
		into[name] = value
	}
	return err
}

func (c *call) deleteTopics(request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	response := kmsg.NewPtrDeleteTopicsResponse()
	for _, name := range request.TopicNames {
		_, err := c.DeleteTopic(codec.DeleteTopicRequest{Name: name})
		response.Topics = append(response.Topics, kmsg.DeleteTopicsResponseTopic{Topic: &name, ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)})
	}
	return response
}

func (c *call) createPartitions(request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	response := kmsg.NewPtrCreatePartitionsResponse()
	for _, topic := range request.Topics {
		err := c.growTopic(topic, request.ValidateOnly)
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)})
	}
	return response
}

func (c *call) growTopic(topic kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	current, err := c.DescribeTopic(topic.Topic)
	switch {
	case err != nil:
		return err
	case len(topic.Assignment) > 0:
		return errAssignment
	case int(topic.Count) <= len(current.Partitions):
		return errcode.Errorf(errcode.InvalidPartitions, "topic %q already has %d partitions; give a higher count", topic.Topic, len(current.Partitions))
	}
	_, err = c.AlterTopic(codec.AlterTopicRequest{Name: topic.Topic, Partitions: topic.Count, ValidateOnly: validateOnly})
	return err
}
