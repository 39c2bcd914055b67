package kafka

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// Kafka's words for the halves of a quota's entity, and for its limits. It has no limit of connections.
const (
	userEntity, clientIDEntity, addressEntity = "user", "client-id", "ip"

	produceRateKey, consumeRateKey, connectionsKey = "producer_byte_rate", "consumer_byte_rate", "connections"
)

var quotaAPIs = []api{
	{kmsg.DescribeClientQuotas, 0, 1, answer((*call).describeQuotas)},
	{kmsg.AlterClientQuotas, 0, 1, answer((*call).alterQuotas)},
}

func badQuota(format string, args ...any) error {
	return errcode.Errorf(errcode.InvalidRequest, format, args...)
}

// halfOf returns nil for a type that no quota has here.
func halfOf(entity *codec.QuotaEntity, entityType string) *codec.QuotaName {
	switch entityType {
	case userEntity:
		return &entity.User
	case clientIDEntity:
		return &entity.ClientID
	}
	return nil
}

func (c *call) describeQuotas(request *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	quotas, err := c.CurrentQuotas()
	if err = cmp.Or(err, checkQuotaFilter(request.Components)); err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)}
	}
	response := &kmsg.DescribeClientQuotasResponse{ErrorMessage: new(""), Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
	for _, quota := range quotas {
		entry := describeQuota(quota)
		misses := func(component kmsg.DescribeClientQuotasRequestComponent) bool {
			return !matchesQuota(component, halfOf(&quota.QuotaEntity, component.EntityType))
		}
		if !slices.ContainsFunc(request.Components, misses) && (!request.Strict || len(entry.Entity) == len(request.Components)) {
			response.Entries = append(response.Entries, entry)
		}
	}
	return response
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	seen := map[string]bool{}
	for _, component := range components {
		switch kind := component.EntityType; {
		case kind == "" || seen[kind]:
			return badQuota("a filter names each type of entity once, and %.64q is empty or repeated", kind)
		case kind != userEntity && kind != clientIDEntity && kind != addressEntity:
			return errcode.Errorf(errcode.UnsupportedVersion, "%.64q is no type of entity; use %s or %s", kind, userEntity, clientIDEntity)
		case component.MatchType < kmsg.QuotasMatchTypeExact || component.MatchType > kmsg.QuotasMatchTypeAny ||
			(component.MatchType == kmsg.QuotasMatchTypeExact) != (component.Match != nil):
			return badQuota("a filter matches exactly and has a name, or matches the default or any and has none")
		}
		seen[component.EntityType] = true
	}
	if seen[addressEntity] && len(seen) > 1 {
		return badQuota("a filter by address cannot name a user or a client id too")
	}
	return nil
}

func matchesQuota(component kmsg.DescribeClientQuotasRequestComponent, half *codec.QuotaName) bool {
	return half != nil && half.Scope != codec.QuotaAbsent && (component.MatchType == kmsg.QuotasMatchTypeAny || *half == quotaName(component.Match))
}

func quotaName(name *string) codec.QuotaName {
	if name == nil {
		return codec.QuotaName{Scope: codec.QuotaDefault}
	}
	return codec.QuotaName{Scope: codec.QuotaNamed, Name: *name}
}

func describeQuota(quota codec.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, entityType := range [...]string{clientIDEntity, userEntity} {
		switch half := halfOf(&quota.QuotaEntity, entityType); half.Scope {
		case codec.QuotaNamed:
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType, Name: &half.Name})
		case codec.QuotaDefault:
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType})
		}
	}
	entry.Values = slices.DeleteFunc([]kmsg.DescribeClientQuotasResponseEntryValue{
		{Key: produceRateKey, Value: float64(quota.ProduceRate)}, {Key: consumeRateKey, Value: float64(quota.ConsumeRate)},
		{Key: connectionsKey, Value: float64(quota.Connections)},
	}, func(limit kmsg.DescribeClientQuotasResponseEntryValue) bool { return limit.Value == 0 })
	return entry
}

func (c *call) alterQuotas(request *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	var changes []codec.QuotaChange
	refusals := make([]error, len(request.Entries))
	for i, entry := range request.Entries {
		var quota codec.QuotaChange
		if quota, refusals[i] = parseQuotaChange(entry); refusals[i] == nil {
			changes = append(changes, quota)
		}
	}
	outcome, err := c.ChangeQuotas(changes, request.ValidateOnly)
	response := new(kmsg.AlterClientQuotasResponse)
	for i, entry := range request.Entries {
		refusal := cmp.Or(err, refusals[i])
		if refusal == nil {
			refusal, outcome = outcome[0], outcome[1:]
		}
		result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: c.code(forAdmin, refusal), ErrorMessage: message(refusal)}
		for _, half := range entry.Entity {
			result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: half.Type, Name: half.Name})
		}
		response.Entries = append(response.Entries, result)
	}
	return response
}

func parseQuotaChange(entry kmsg.AlterClientQuotasRequestEntry) (change codec.QuotaChange, err error) {
	for _, given := range entry.Entity {
		half := halfOf(&change.QuotaEntity, given.Type)
		if half == nil || half.Scope != codec.QuotaAbsent || given.Name != nil && *given.Name == "" {
			return change, badQuota("%.64q: a quota is for a %s, a %s or both, each with a name or the default", given.Type, userEntity, clientIDEntity)
		}
		*half = quotaName(given.Name)
	}
	limits := map[string]**int64{produceRateKey: &change.ProduceRate, consumeRateKey: &change.ConsumeRate, connectionsKey: &change.Connections}
	for _, op := range entry.Ops {
		switch limit := limits[op.Key]; {
		case limit == nil && op.Remove:
		case limit == nil || *limit != nil:
			return change, badQuota("%.64q is unknown or repeated; the limits are %s, %s and %s", op.Key, produceRateKey, consumeRateKey, connectionsKey)
		case op.Remove:
			*limit = new(int64)
		case op.Value < 1 || op.Value > math.MaxInt64 || op.Value != math.Trunc(op.Value):
			return change, badQuota("%s is %v; give a whole number above 0", op.Key, op.Value)
		default:
			// The largest float below 2^63, since Java's Long.MAX_VALUE arrives as that power.
			*limit = new(int64(min(op.Value, math.MaxInt64-1023)))
		}
	}
	return change, nil
}
