package kafka_test

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

var configScenarios = map[kmsg.Key]scenario{
	kmsg.DescribeConfigs: describeConfigsScenario, kmsg.IncrementalAlterConfigs: alterConfigsScenario,
}

func (s *session) expectConfig(version int16, topic, name, value string, source kmsg.ConfigSource) {
	s.t.Helper()
	configs := ask[*kmsg.DescribeConfigsResponse](s, &kmsg.DescribeConfigsRequest{Version: version, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name}},
	}}).Resources[0].Configs
	require.Len(s.t, configs, 1)
	require.Equal(s.t, value, *configs[0].Value)
	require.Equal(s.t, source, configs[0].Source)
}

func describeConfigsScenario(s *session, version int16, name string) {
	s.createTopic(name, 1, "retention.ms", "1234567")
	s.expectConfig(version, name, "retention.ms", "1234567", kmsg.ConfigSourceDynamicTopicConfig)
	s.expectConfig(version, name, "cleanup.policy", "delete", kmsg.ConfigSourceDefaultConfig)
}

func alterConfigsScenario(s *session, version int16, name string) {
	s.createTopic(name, 1, "retention.bytes", "5000000")
	alter := func(changes ...kmsg.IncrementalAlterConfigsRequestResourceConfig) int16 {
		return ask[*kmsg.IncrementalAlterConfigsResponse](s, &kmsg.IncrementalAlterConfigsRequest{
			Version:   version,
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, Configs: changes}},
		}).Resources[0].ErrorCode
	}
	type change = kmsg.IncrementalAlterConfigsRequestResourceConfig
	s.expectCode(errcode.OK, alter(change{Name: "segment.ms", Value: new("5000")}, change{Name: "retention.bytes", Op: kmsg.IncrementalAlterConfigOpDelete}))
	s.expectCode(errcode.InvalidSetting, alter(change{Name: "segment.ms", Value: new("1")}, change{Name: "flush.ms", Value: new("1")}))
	s.expectConfig(4, name, "segment.ms", "5000", kmsg.ConfigSourceDynamicTopicConfig)
	s.expectConfig(4, name, "retention.bytes", "-1", kmsg.ConfigSourceDefaultConfig)
}
