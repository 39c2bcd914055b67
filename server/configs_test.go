package server_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (w wire) createWithConfigs(name string, configs map[string]string) kmsg.CreateTopicsResponseTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: -1}
	for name, value := range configs {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return askKafka[*kmsg.CreateTopicsResponse](w, &kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{topic}}).Topics[0]
}

// setConfigs returns a topic's configs that are not reported as defaults.
func (w wire) setConfigs(topic string) map[string]string {
	resource := askKafka[*kmsg.DescribeConfigsResponse](w, &kmsg.DescribeConfigsRequest{
		Version: 3, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}},
	}).Resources[0]
	require.Zero(w.t, resource.ErrorCode)
	set := make(map[string]string)
	for _, config := range resource.Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			set[config.Name] = *config.Value
		}
	}
	return set
}

func TestConfigsThatTheFirstReleaseWouldMisreadWaitForLevel2(t *testing.T) {
	archive, err := zip.OpenReader("testdata/version1-data.zip")
	require.NoError(t, err)
	defer archive.Close()
	config := configFor(t)
	require.NoError(t, os.CopyFS(config.DataDir, archive))
	address := start(t, config).Addr()
	native, kafka := greet(t, address), connect(t, address)

	harmless := map[string]string{"message.timestamp.type": "CreateTime", "message.timestamp.after.max.ms": "3600000", "flush.ms": "1", "retention.ms": "5000"}
	require.Zero(t, kafka.createWithConfigs("early", harmless).ErrorCode)
	require.Equal(t, map[string]string{"retention.ms": "5000"}, kafka.setConfigs("early"))

	windowed := map[string]string{"cleanup.policy": "compact,delete", "flush.ms": "1"}
	refused := kafka.createWithConfigs("windowed", windowed)
	require.EqualValues(t, errcode.InvalidSetting, refused.ErrorCode)
	require.Contains(t, *refused.ErrorMessage, "echolog cluster upgrade")
	_, err = native.call(codec.TypeAlterTopic, asJSON(codec.AlterTopicRequest{Name: "early", Settings: map[string]string{"min-compaction-lag": "1h"}}))
	require.ErrorIs(t, err, errcode.FeatureLevelTooLow)
	stored, err := os.ReadFile(filepath.Join(config.DataDir, "metadata.db"))
	require.NoError(t, err)
	require.Contains(t, string(stored), `"early"`)
	require.NotContains(t, string(stored), `"version":2`)

	ask[codec.UpgradeReply](native, codec.TypeUpgrade, codec.UpgradeRequest{})
	require.Zero(t, kafka.createWithConfigs("windowed", windowed).ErrorCode)
	require.Equal(t, windowed, kafka.setConfigs("windowed"))
}

func TestConfigsSurviveARebuild(t *testing.T) {
	config := configFor(t)
	configs := map[string]string{
		"cleanup.policy": "delete,compact", "min.compaction.lag.ms": "60000", "message.timestamp.type": "LogAppendTime",
		"segment.bytes": "2147483647", "min.insync.replicas": "3", "compression.type": "zstd", "retention.ms": "604800000",
	}
	describe := func(address string) map[string]string {
		return ask[codec.MetadataReply](greet(t, address), codec.TypeMetadata, codec.MetadataRequest{Topics: []string{"orders"}}).Topics[0].Settings
	}
	first := start(t, config)
	require.Zero(t, connect(t, first.Addr()).createWithConfigs("orders", configs).ErrorCode)
	inForce := describe(first.Addr())
	require.Subset(t, inForce, map[string]string{"cleanup": "compact,delete", "min-compaction-lag": "1m", "segment-bytes": "1GiB", "min-isr": "1"})
	require.NoError(t, first.Stop(t.Context()))

	require.NoError(t, os.Remove(filepath.Join(config.DataDir, "metadata.db")))
	config.RebuildMetadata = true
	address := start(t, config).Addr()
	require.Equal(t, configs, connect(t, address).setConfigs("orders"))
	require.Equal(t, inForce, describe(address))
}
