package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

var configAPIs = []api{
	{kmsg.CreateTopics, 0, 6, answer((*call).createTopics)},
	{kmsg.DeleteTopics, 0, 5, answer((*call).deleteTopics)},
	{kmsg.CreatePartitions, 0, 3, answer((*call).createPartitions)},
	{kmsg.DescribeConfigs, 1, 4, answer((*call).describeConfigs)},
	{kmsg.IncrementalAlterConfigs, 0, 1, answer((*call).alterConfigs)},
}

type config = kmsg.DescribeConfigsResponseResourceConfig

func (c *call) describeConfigs(request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	type identity struct {
		kind kmsg.ConfigResourceType
		name string
	}
	identify := func(r kmsg.DescribeConfigsRequestResource) identity { return identity{r.ResourceType, r.ResourceName} }
	response := kmsg.NewPtrDescribeConfigsResponse()
	for _, resource := range distinct(request.Resources, identify) {
		configs, err := c.resourceConfigs(resource)
		if len(resource.ConfigNames) > 0 {
			configs = slices.DeleteFunc(configs, func(c config) bool { return !slices.Contains(resource.ConfigNames, c.Name) })
		}
		response.Resources = append(response.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, Configs: configs,
			ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err),
		})
	}
	return response
}

func (c *call) resourceConfigs(resource kmsg.DescribeConfigsRequestResource) ([]config, error) {
	switch resource.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		topic, err := c.DescribeTopic(resource.ResourceName)
		if err != nil {
			return nil, err
		}
		return topicConfigs(&topic)
	case kmsg.ConfigResourceTypeBroker:
		return []config{{
			Name: "auto.create.topics.enable", Value: new(strconv.FormatBool(c.AutoCreatesTopics())),
			ReadOnly: true, Source: kmsg.ConfigSourceStaticBrokerConfig, ConfigType: kmsg.ConfigTypeBoolean,
		}}, nil
	default:
		return nil, errcode.Errorf(errcode.InvalidRequest, "only topics and brokers have configs")
	}
}

func topicConfigs(topic *codec.TopicMetadata) ([]config, error) {
	replicas := int32(len(topic.Partitions[0].Replicas))
	values, err := settings.Apply(settings.Defaults(replicas), replicas, topic.Settings, nil)
	if err != nil {
		return nil, err
	}
	var configs []config
	for _, setting := range settings.ForKafka(values, replicas) {
		described := config{Name: setting.Name, Value: &setting.Value, Source: kmsg.ConfigSourceDynamicTopicConfig, ConfigType: kmsg.ConfigTypeLong}
		if setting.Default {
			described.Source = kmsg.ConfigSourceDefaultConfig
		}
		if setting.Name == "cleanup.policy" {
			described.ConfigType = kmsg.ConfigTypeList
		}
		configs = append(configs, described)
	}
	return configs, nil
}

func (c *call) alterConfigs(request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, resource := range request.Resources {
		err := c.alterResource(resource, request.ValidateOnly)
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err),
		})
	}
	return response
}

func (c *call) alterResource(resource kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) error {
	if resource.ResourceType != kmsg.ConfigResourceTypeTopic {
		return errcode.Errorf(errcode.InvalidRequest, "only a topic's configs can be changed; a broker's are the flags of echolog serve")
	}
	request := codec.AlterTopicRequest{Name: resource.ResourceName, Settings: make(map[string]string), ValidateOnly: validateOnly}
	for _, change := range resource.Configs {
		name, err := settings.NameFromKafka(change.Name)
		switch {
		case err != nil:
		case change.Op == kmsg.IncrementalAlterConfigOpSet:
			err = putSetting(request.Settings, change.Name, change.Value)
		case change.Op == kmsg.IncrementalAlterConfigOpDelete:
			request.Reset = append(request.Reset, name)
		default:
			err = errcode.Errorf(errcode.InvalidSetting, "%s holds one value; set or delete it", change.Name)
		}
		if err != nil {
			return err
		}
	}
	_, err := c.AlterTopic(request)
	return err
}
