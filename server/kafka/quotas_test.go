package kafka_test

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

var quotaScenarios = map[kmsg.Key]scenario{kmsg.DescribeClientQuotas: quotaScenario, kmsg.AlterClientQuotas: quotaScenario}

func quotaScenario(s *session, version int16, name string) {
	entry := func(key string, value float64) kmsg.AlterClientQuotasRequestEntry {
		return kmsg.AlterClientQuotasRequestEntry{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user"}, {Type: "client-id", Name: &name}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value}},
		}
	}
	results := ask[*kmsg.AlterClientQuotasResponse](s, &kmsg.AlterClientQuotasRequest{
		Version: version, Entries: []kmsg.AlterClientQuotasRequestEntry{entry("request_percentage", 50), entry("connections", 7)},
	}).Entries
	s.expectCode(errcode.InvalidRequest, results[0].ErrorCode)
	s.expectCode(errcode.OK, results[1].ErrorCode)

	query := &kmsg.DescribeClientQuotasRequest{Version: version, Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "client-id", Match: &name}}}
	found := ask[*kmsg.DescribeClientQuotasResponse](s, query).Entries
	require.Len(s.t, found, 1)
	require.Equal(s.t, []kmsg.DescribeClientQuotasResponseEntryValue{{Key: "connections", Value: 7}}, found[0].Values)
	query.Strict = true
	require.Empty(s.t, ask[*kmsg.DescribeClientQuotasResponse](s, query).Entries)
}
