package server_test

import (
	"archive/zip"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
)

func TestNewTopicsAndResetsGetTheBrokersDefaults(t *testing.T) {
	for name, atLevel1 := range map[string]bool{"level 1": true, "level 2": false} {
		t.Run(name, func(t *testing.T) {
			config := configFor(t)
			if atLevel1 {
				archive, err := zip.OpenReader("testdata/version1-data.zip")
				require.NoError(t, err)
				defer archive.Close()
				require.NoError(t, os.CopyFS(config.DataDir, archive))
			}
			config.DefaultPartitions, config.TopicDefaults = 4, map[string]string{"Retention-Time": "30d", "segment-bytes": "2MiB"}
			address := start(t, config).Addr()
			c, err := client.Dial(t.Context(), client.Config{Brokers: []string{address}})
			require.NoError(t, err)
			defer c.Close()
			expect := func(name string, partitions int, retention, segment string) {
				t.Helper()
				topic, err := c.Topic(t.Context(), name)
				require.NoError(t, err)
				require.Equal(t, []any{partitions, retention, segment}, []any{len(topic.Partitions), topic.Settings["retention-time"], topic.Settings["segment-bytes"]})
			}

			_, err = c.CreateTopic(t.Context(), client.TopicSpec{Name: "native", Settings: map[string]string{"RETENTION-TIME": "1d"}})
			require.NoError(t, err)
			expect("native", 4, "1d", "2MiB")
			_, err = c.AlterTopic(t.Context(), "native", client.TopicChange{Reset: []string{"retention-time"}})
			require.NoError(t, err)
			expect("native", 4, "30d", "2MiB")

			kafka := connect(t, address)
			require.Zero(t, kafka.createWithConfigs("kafka", map[string]string{"retention.ms": "604800000"}).ErrorCode)
			expect("kafka", 1, "7d", "2MiB")
			deletion := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "kafka",
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpDelete}}}
			altered := askKafka[*kmsg.IncrementalAlterConfigsResponse](kafka, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{deletion}})
			require.Zero(t, altered.Resources[0].ErrorCode)
			expect("kafka", 1, "30d", "2MiB")

			described := make(map[string]string)
			for _, config := range askKafka[*kmsg.DescribeConfigsResponse](kafka, &kmsg.DescribeConfigsRequest{
				Version: 3, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}},
			}).Resources[0].Configs {
				described[config.Name] = *config.Value
			}
			require.Equal(t, []string{"4", "720", "2592000000"}, []string{described["num.partitions"], described["log.retention.hours"], described["log.retention.ms"]})

			_, err = c.ResetGroup(t.Context(), "new", map[client.TopicPartition]client.Position{{Topic: "native"}: client.Start()}, false)
			require.NoError(t, err)
			expect(naming.OffsetsTopic, 6, "7d", "1MiB")
		})
	}
}
