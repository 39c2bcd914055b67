package server_test

import (
	"archive/zip"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

func TestKafkaClientsLearnTopicIDsOnlyOnceNoBrokerCanLackThem(t *testing.T) {
	archive, err := zip.OpenReader("testdata/version1-data.zip")
	require.NoError(t, err)
	defer archive.Close()
	config := configFor(t)
	require.NoError(t, os.CopyFS(config.DataDir, archive))
	address := start(t, config).Addr()
	native, kafka := greet(t, address), connect(t, address)
	require.Zero(t, kafka.createWithConfigs("early", nil).ErrorCode)

	topicID := func() [16]byte {
		request := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("early")}}}
		topic := askKafka[*kmsg.MetadataResponse](kafka, request).Topics[0]
		require.Zero(t, topic.ErrorCode)
		return topic.TopicID
	}
	maxVersions := func() map[kmsg.Key]int16 {
		versions := make(map[kmsg.Key]int16)
		for _, api := range askKafka[*kmsg.ApiVersionsResponse](kafka, &kmsg.ApiVersionsRequest{}).ApiKeys {
			versions[kmsg.Key(api.ApiKey)] = api.MaxVersion
		}
		return versions
	}
	idBefore, before := topicID(), maxVersions()
	ask[codec.UpgradeReply](native, codec.TypeUpgrade, codec.UpgradeRequest{})
	after := maxVersions()

	require.Zero(t, idBefore)
	require.NotZero(t, topicID())
	for key, firstByID := range map[kmsg.Key]int16{kmsg.Produce: 13, kmsg.Fetch: 13, kmsg.OffsetCommit: 10, kmsg.OffsetFetch: 10} {
		require.Equal(t, firstByID-1, before[key], key.Name())
		require.GreaterOrEqual(t, after[key], firstByID, key.Name())
	}
	require.Equal(t, after[kmsg.Metadata], before[kmsg.Metadata], "a connection from before the raise must learn the ids too")
}
