package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server"
)

var configScenarios = map[kmsg.Key]scenario{
	kmsg.DescribeConfigs: describeConfigsScenario, kmsg.IncrementalAlterConfigs: alterConfigsScenario,
	kmsg.AlterConfigs: replaceConfigsScenario, kmsg.ListConfigResources: listConfigResourcesScenario,
	kmsg.CreateTopics: topicCreationScenario, kmsg.DeleteTopics: topicDeletionScenario, kmsg.CreatePartitions: topicGrowthScenario,
}

type (
	configEdit    = kmsg.IncrementalAlterConfigsRequestResourceConfig
	configSynonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
)

const (
	ofTopic   = kmsg.ConfigResourceTypeTopic
	ofBroker  = kmsg.ConfigResourceTypeBroker
	wasSet    = kmsg.ConfigSourceDynamicTopicConfig
	byDefault = kmsg.ConfigSourceDefaultConfig
)

func setConfig(name, value string) configEdit { return configEdit{Name: name, Value: &value} }

func deleteConfig(name string) configEdit {
	return configEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete}
}

func (s *session) describeConfigs(version int16, kind kmsg.ConfigResourceType, name string, configs ...string) kmsg.DescribeConfigsResponseResource {
	s.t.Helper()
	return ask[*kmsg.DescribeConfigsResponse](s, &kmsg.DescribeConfigsRequest{
		Version: version, IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: configs}},
	}).Resources[0]
}

func (s *session) expectConfig(version int16, topic, name, value string, source kmsg.ConfigSource) {
	s.t.Helper()
	configs := s.describeConfigs(version, ofTopic, topic, name).Configs
	require.Len(s.t, configs, 1)
	require.Equal(s.t, value, *configs[0].Value)
	if version == 0 {
		require.Equal(s.t, source == byDefault, configs[0].IsDefault)
	} else {
		require.Equal(s.t, source, configs[0].Source)
	}
}

func (s *session) alterConfigs(version int16, kind kmsg.ConfigResourceType, name string, edits ...configEdit) int16 {
	s.t.Helper()
	return ask[*kmsg.IncrementalAlterConfigsResponse](s, &kmsg.IncrementalAlterConfigsRequest{
		Version: version, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: edits}},
	}).Resources[0].ErrorCode
}

func describeConfigsScenario(s *session, version int16, name string) {
	s.createTopic(name, 1, "retention.ms", "1234567", "message.timestamp.type", "CreateTime", "compression.type", "zstd")
	s.expectConfig(version, name, "retention.ms", "1234567", wasSet)
	s.expectConfig(version, name, "message.timestamp.type", "CreateTime", wasSet)
	s.expectConfig(version, name, "cleanup.policy", "delete", byDefault)
	described := s.describeConfigs(version, ofTopic, name, "compression.type", "no.such.config").Configs
	require.Len(s.t, described, 1)
	if version >= 1 {
		require.Equal(s.t, []configSynonym{
			{Name: "compression.type", Value: new("zstd"), Source: wasSet}, {Name: "compression.type", Value: new("producer"), Source: byDefault},
		}, described[0].ConfigSynonyms)
	}
	if version >= 3 {
		require.Equal(s.t, kmsg.ConfigTypeString, described[0].ConfigType)
		require.NotEmpty(s.t, *described[0].Documentation)
	}
	s.expectCode(errcode.UnknownTopic, s.describeConfigs(version, ofTopic, "missing").ErrorCode)
	s.expectCode(errcode.InvalidTopic, s.describeConfigs(version, ofTopic, "a b").ErrorCode)
}

func alterConfigsScenario(s *session, version int16, name string) {
	s.createTopic(name, 1, "retention.bytes", "5000000")
	alter := func(edits ...configEdit) int16 { return s.alterConfigs(version, ofTopic, name, edits...) }
	s.expectCode(errcode.OK, alter(setConfig("segment.ms", "5000"), deleteConfig("retention.bytes"), deleteConfig("flush.ms"), deleteConfig("no.such.config")))
	s.expectCode(errcode.InvalidSetting, alter(setConfig("segment.ms", "1"), setConfig("unclean.leader.election.enable", "true")))
	s.expectCode(errcode.InvalidSetting, alter(configEdit{Name: "segment.ms", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")}))
	s.expectCode(errcode.InvalidRequest, alter(setConfig("segment.ms", "1"), deleteConfig("segment.ms")))
	s.expectCode(errcode.InvalidRequest, alter(configEdit{Name: "segment.ms"}))
	s.expectCode(errcode.InvalidRequest, alter(configEdit{Name: "segment.ms", Op: 4, Value: new("1")}))
	s.expectConfig(4, name, "segment.ms", "5000", wasSet)
	s.expectConfig(4, name, "retention.bytes", "-1", byDefault)

	s.expectCode(errcode.OK, alter(configEdit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("compact")}))
	s.expectConfig(4, name, "cleanup.policy", "delete,compact", wasSet)
	s.expectCode(errcode.OK, alter(configEdit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpSubtract, Value: new("delete")}))
	s.expectConfig(4, name, "cleanup.policy", "compact", wasSet)
	s.expectCode(errcode.UnknownTopic, s.alterConfigs(version, ofTopic, "missing", setConfig("segment.ms", "1")))
}

func replaceConfigsScenario(s *session, version int16, name string) {
	s.createTopic(name, 1, "retention.bytes", "5000000", "flush.ms", "1")
	resource := kmsg.AlterConfigsRequestResource{
		ResourceType: ofTopic, ResourceName: name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "min.compaction.lag.ms", Value: new("0")}},
	}
	replace := func(validateOnly bool, resources ...kmsg.AlterConfigsRequestResource) []kmsg.AlterConfigsResponseResource {
		return ask[*kmsg.AlterConfigsResponse](s, &kmsg.AlterConfigsRequest{Version: version, ValidateOnly: validateOnly, Resources: resources}).Resources
	}
	s.expectCode(errcode.OK, replace(true, resource)[0].ErrorCode)
	twice := replace(false, resource, resource)
	s.expectCode(errcode.InvalidRequest, twice[0].ErrorCode)
	s.expectCode(errcode.InvalidRequest, twice[1].ErrorCode)
	s.expectConfig(4, name, "flush.ms", "1", wasSet)

	s.expectCode(errcode.OK, replace(false, resource)[0].ErrorCode)
	s.expectConfig(4, name, "min.compaction.lag.ms", "0", wasSet)
	s.expectConfig(4, name, "retention.bytes", "-1", byDefault)
	s.expectConfig(4, name, "flush.ms", "9223372036854775807", byDefault)
}

func listConfigResourcesScenario(s *session, version int16, name string) {
	s.createTopic(name, 1)
	list := func(kinds ...int8) *kmsg.ListConfigResourcesResponse {
		return ask[*kmsg.ListConfigResourcesResponse](s, &kmsg.ListConfigResourcesRequest{Version: version, ResourceTypes: kinds})
	}
	all := list()
	s.expectCode(errcode.OK, all.ErrorCode)
	if version == 0 {
		require.Empty(s.t, all.ConfigResources)
		return
	}
	require.Contains(s.t, all.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(ofTopic)})
	require.Equal(s.t, []kmsg.ListConfigResourcesResponseConfigResource{{Name: "1", Type: int8(ofBroker)}}, list(int8(ofBroker), int8(ofBroker)).ConfigResources)
	s.expectCode(errcode.UnsupportedVersion, list(3).ErrorCode)
}

func TestWhatATopicDescribesMakesAnEqualTopic(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	original := s.describeConfigs(4, ofTopic, s.createTopic("original", 1, "cleanup.policy", "delete,compact", "segment.bytes", "2147483647")).Configs
	var exported []string
	for _, config := range original {
		exported = append(exported, config.Name, *config.Value)
	}
	s.createTopic("copy", 1, exported...)
	for _, config := range original {
		s.expectConfig(4, "copy", config.Name, *config.Value, wasSet)
	}
}

func TestABrokerDescribesOnlyItselfAndChangesNothing(t *testing.T) {
	b := startBroker(t, server.Config{BrokerID: 7, AutoCreateTopics: true, ConsumerSessionTimeout: time.Minute, OffsetsRetention: 90 * time.Second})
	s, values := b.dial(t), make(map[string]string)
	for _, config := range s.describeConfigs(4, ofBroker, "7").Configs {
		require.True(t, config.ReadOnly)
		require.NotContains(t, values, config.Name)
		values[config.Name] = *config.Value
	}
	require.Subset(t, values, map[string]string{
		"node.id": "7", "auto.create.topics.enable": "true", "default.replication.factor": "1", "min.insync.replicas": "1",
		"message.max.bytes": "16777216", "log.retention.ms": "604800000", "advertised.listeners": "PLAINTEXT://" + b.Addr(),
		"group.consumer.session.timeout.ms": "60000", "offsets.retention.minutes": "2",
	})
	require.Equal(t, "60000", *s.describeConfigs(4, kmsg.ConfigResourceTypeGroupConfig, "readers", "consumer.session.timeout.ms").Configs[0].Value)
	require.Equal(t, "INFO", *s.describeConfigs(4, kmsg.ConfigResourceTypeBrokerLogger, "7").Configs[0].Value)
	s.expectCode(errcode.OK, s.describeConfigs(4, ofBroker, "").ErrorCode)
	s.expectCode(errcode.OK, s.describeConfigs(4, kmsg.ConfigResourceTypeClientMetrics, "all").ErrorCode)
	for kind, name := range map[kmsg.ConfigResourceType]string{ofBroker: "8", kmsg.ConfigResourceTypeBrokerLogger: "", kmsg.ConfigResourceTypeGroupConfig: "", 3: "x"} {
		s.expectCode(errcode.InvalidRequest, s.describeConfigs(4, kind, name).ErrorCode)
	}
	s.expectCode(errcode.InvalidRequest, s.alterConfigs(1, ofBroker, "7", setConfig("log.retention.ms", "1")))
	s.expectCode(errcode.OK, s.alterConfigs(1, ofBroker, "7", deleteConfig("leader.replication.throttled.rate")))
}

func TestOnlyTheMinISROfTheOffsetsTopicChanges(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.until(func() bool {
		return ask[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).ErrorCode == 0
	})
	minISR := setConfig("min.insync.replicas", "1")
	s.expectCode(errcode.OK, s.alterConfigs(1, ofTopic, naming.OffsetsTopic, minISR))
	s.expectCode(errcode.InvalidTopic, s.alterConfigs(1, ofTopic, naming.OffsetsTopic, minISR, setConfig("max.message.bytes", "2000")))
	s.expectCode(errcode.InvalidTopic, s.alterConfigs(1, ofTopic, naming.OffsetsTopic, minISR, setConfig("cleanup.policy", "compact,delete")))
	s.expectConfig(4, naming.OffsetsTopic, "cleanup.policy", "compact", wasSet)
}

func TestAShortRequestCannotAskForAHugeReply(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	resources := slices.Repeat([]kmsg.DescribeConfigsRequestResource{{ResourceType: ofTopic, ResourceName: s.createTopic("orders", 1)}}, 1000)
	require.Len(t, ask[*kmsg.DescribeConfigsResponse](s, &kmsg.DescribeConfigsRequest{Resources: resources[:2]}).Resources, 2)
	require.Len(t, ask[*kmsg.DescribeConfigsResponse](s, &kmsg.DescribeConfigsRequest{Resources: resources}).Resources, 1)

	tooMany := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: true}
	for i := range 10_001 {
		tooMany.Topics = append(tooMany.Topics, createRequest(7, fmt.Sprint(i), 1).Topics...)
	}
	s.expectCode(44, ask[*kmsg.CreateTopicsResponse](s, tooMany).Topics[0].ErrorCode)
	s.expectCode(errcode.InvalidSetting, s.alterConfigs(1, ofTopic, "orders", setConfig("leader.replication.throttled.replicas", strings.Repeat("0:1,", 2000))))
}
