package oracle

import "github.com/twmb/franz-go/pkg/kmsg"

type (
	quotaEntity = kmsg.AlterClientQuotasRequestEntryEntity
	quotaOp     = kmsg.AlterClientQuotasRequestEntryOp
	quotaFilter = kmsg.DescribeClientQuotasRequestComponent
)

func alterQuota(entity []quotaEntity, ops ...quotaOp) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: entity, Ops: ops}}}
}

func describeQuotas(strict bool, components ...quotaFilter) *kmsg.DescribeClientQuotasRequest {
	return &kmsg.DescribeClientQuotasRequest{Strict: strict, Components: components}
}

// quotaStories name a user of their own in each filter that can succeed, since all stories share the quotas.
var quotaStories = []story{
	{"quotas", on(kmsg.DescribeClientQuotas, kmsg.AlterClientQuotas), func(s *scene) {
		name, clientID := s.name("user"), s.name("client")
		user, ofUser := quotaEntity{Type: "user", Name: &name}, quotaFilter{EntityType: "user", Match: &name}
		produceRate := func(value float64) quotaOp { return quotaOp{Key: "producer_byte_rate", Value: value} }

		s.ask("a user", alterQuota([]quotaEntity{user}, produceRate(1000)))
		s.ask("only validated", edited(alterQuota([]quotaEntity{user}, produceRate(5)), func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true }))
		s.ask("a client id of the user", alterQuota([]quotaEntity{{Type: "client-id", Name: &clientID}, user}, quotaOp{Key: "consumer_byte_rate", Value: 2000}))
		s.ask("its default client id", alterQuota([]quotaEntity{{Type: "client-id"}, user}, produceRate(3000)))
		s.unsettled = s.side.isKafka
		s.ask("just the user", describeQuotas(true, ofUser))
		s.ask("the client id", describeQuotas(true, ofUser, quotaFilter{EntityType: "client-id", Match: &clientID}))
		s.ask("the default client id", describeQuotas(false, ofUser, quotaFilter{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}))
		s.ask("a removal", alterQuota([]quotaEntity{{Type: "client-id"}, user}, quotaOp{Key: "producer_byte_rate", Remove: true}))
		s.unsettled = s.side.isKafka
		s.ask("any client id", describeQuotas(false, ofUser, quotaFilter{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeAny}))

		s.ask("a rate of 0", alterQuota([]quotaEntity{user}, produceRate(0)))
		s.ask("a fraction", alterQuota([]quotaEntity{user}, produceRate(1.5)))
		s.ask("a key twice", alterQuota([]quotaEntity{user}, produceRate(1), produceRate(2)))
		s.ask("an unknown key", alterQuota([]quotaEntity{user}, quotaOp{Key: "speed", Value: 1}))
		s.ask("no entity", alterQuota(nil, produceRate(1)))
		s.ask("an empty name", alterQuota([]quotaEntity{{Type: "user", Name: new("")}}, produceRate(1)))
		s.ask("an unknown type", alterQuota([]quotaEntity{{Type: "team", Name: &name}}, produceRate(1)))
		s.ask("a share of request time", edited(alterQuota([]quotaEntity{user}, quotaOp{Key: "request_percentage", Value: 50}),
			func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true }))
		s.ask("after the refusals", describeQuotas(true, ofUser))

		s.ask("addresses", describeQuotas(false, quotaFilter{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}))
		s.ask("an address and a user", describeQuotas(false, ofUser, quotaFilter{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}))
		s.ask("a type twice", describeQuotas(false, ofUser, ofUser))
		s.ask("an unknown type", describeQuotas(false, quotaFilter{EntityType: "team", Match: &name}))
		s.ask("an exact match with no name", describeQuotas(false, quotaFilter{EntityType: "user"}))
	}},
}
