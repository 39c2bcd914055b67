package kafka

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/server/session"
)

var configAPIs = []api{
	{kmsg.CreateTopics, 0, 7, answer((*call).createTopics)},
	{kmsg.DeleteTopics, 0, 6, answer((*call).deleteTopics)},
	{kmsg.CreatePartitions, 0, 3, answer((*call).createPartitions)},
	{kmsg.DescribeConfigs, 0, 4, answer((*call).describeConfigs)},
	{kmsg.AlterConfigs, 0, 2, answer((*call).replaceConfigs)},
	{kmsg.IncrementalAlterConfigs, 0, 1, answer((*call).alterConfigs)},
	{kmsg.ListConfigResources, 0, 1, answer((*call).listConfigResources)},
}

const (
	// maxRepeatedResources is the longest request in which a resource is described as often as it is named.
	maxRepeatedResources = 64
	// maxConfigReplyBytes fits the configs of a full cluster, though not with their documentation.
	maxConfigReplyBytes = 64 << 20
)

type (
	config  = kmsg.DescribeConfigsResponseResourceConfig
	synonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
)

// resource is something that has configs.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// guarded returns what a caller needs a right to.
func (r resource) guarded() codec.Resource {
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return session.Topic(r.name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return session.Group(r.name)
	default:
		return session.Cluster
	}
}

// describer serves one DescribeConfigs.
type describer struct {
	*call
	withSynonyms, withDocumentation bool
	// topics lets topics with the same settings share their configs.
	topics     map[session.TopicSettings][]config
	replyBytes int
}

func (c *call) describeConfigs(request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	if len(request.Resources) > maxRepeatedResources {
		request.Resources = distinct(request.Resources, func(r kmsg.DescribeConfigsRequestResource) resource { return resource{r.ResourceType, r.ResourceName} })
	}
	d := describer{call: c, withSynonyms: request.IncludeSynonyms, withDocumentation: request.IncludeDocumentation, topics: make(map[session.TopicSettings][]config)}
	response := kmsg.NewPtrDescribeConfigsResponse()
	for _, r := range request.Resources {
		configs, err := d.describe(resource{r.ResourceType, r.ResourceName}, r.ConfigNames)
		response.Resources = append(response.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, Configs: configs,
			ErrorCode: c.code(forAdmin, err), ErrorMessage: new(orEmpty(message(err))),
		})
	}
	return response
}

// describe takes no names to mean all.
func (d *describer) describe(r resource, names []string) ([]config, error) {
	if d.replyBytes > maxConfigReplyBytes {
		return nil, errcode.Errorf(errcode.InvalidRequest, "the reply has reached its limit of %d MiB; describe fewer topics at a time", maxConfigReplyBytes>>20)
	}
	if err := d.Authorize(codec.OpDescribeConfigs, r.guarded()); err != nil {
		return nil, err
	}
	configs, err := d.configsOf(r)
	if len(names) > 0 {
		var asked []config
		for _, c := range configs {
			if slices.Contains(names, c.Name) {
				asked = append(asked, c)
			}
		}
		configs = asked
	}
	for _, c := range configs {
		const framingBytes = 16
		d.replyBytes += (1+len(c.ConfigSynonyms))*(framingBytes+len(c.Name)+len(*c.Value)) + len(orEmpty(c.Documentation))
	}
	return configs, err
}

func (d *describer) configsOf(r resource) ([]config, error) {
	switch {
	case r.kind == kmsg.ConfigResourceTypeTopic:
		return d.topicConfigs(r.name)
	case r.kind == kmsg.ConfigResourceTypeBroker && r.name == "":
		return nil, nil // Those that were changed for all brokers while they ran.
	case r.kind == kmsg.ConfigResourceTypeBroker:
		return d.brokerConfigs(r.name)
	case r.kind == kmsg.ConfigResourceTypeBrokerLogger:
		return d.loggerConfigs(r.name)
	case r.kind != kmsg.ConfigResourceTypeGroupConfig && r.kind != kmsg.ConfigResourceTypeClientMetrics:
		return nil, unknownResourceType(r.kind)
	case r.name == "":
		return nil, errcode.Errorf(errcode.InvalidRequest, "the resource has no name; give that of a group or a subscription")
	case r.kind == kmsg.ConfigResourceTypeGroupConfig:
		return d.groupConfigs(), nil
	default:
		return nil, nil // Nobody can subscribe to clients' metrics.
	}
}

func unknownResourceType(kind kmsg.ConfigResourceType) error {
	return errcode.Errorf(errcode.InvalidRequest, "%d is not a type of resource that has configs; give 2 for a topic, or 4 for a broker", int8(kind))
}

func (d *describer) topicConfigs(name string) ([]config, error) {
	topic, err := d.TopicSettings(name)
	if err != nil || d.topics[topic] != nil {
		return d.topics[topic], err
	}
	for _, described := range settings.Describe(topic.Values, topic.Replicas) {
		var synonyms []synonym
		if described.Set {
			synonyms = append(synonyms, synonym{Name: described.Name, Value: &described.Value, Source: kmsg.ConfigSourceDynamicTopicConfig})
		}
		if hasDefault(described.BrokerName) {
			synonyms = append(synonyms, synonym{Name: described.BrokerName, Value: &described.Default, Source: kmsg.ConfigSourceDefaultConfig})
		}
		d.topics[topic] = append(d.topics[topic], d.trimmed(config{
			Name: described.Name, Value: &described.Value, Source: sourceOf(described), IsDefault: !described.Set,
			ConfigType: kmsg.ConfigType(described.Type()), ConfigSynonyms: synonyms, Documentation: &described.Note,
		}))
	}
	return d.topics[topic], nil
}

// hasDefault is false of the broker configs whose default Kafka keeps under another name, and so lists as no synonym.
func hasDefault(brokerName string) bool {
	return !slices.Contains([]string{"", "log.flush.interval.ms", "log.retention.ms", "log.roll.jitter.ms", "log.roll.ms"}, brokerName)
}

func sourceOf(described settings.Described) kmsg.ConfigSource {
	if described.Set {
		return kmsg.ConfigSourceDynamicTopicConfig
	}
	return kmsg.ConfigSourceDefaultConfig
}

// trimmed leaves out what was not asked for.
func (d *describer) trimmed(c config) config {
	if !d.withSynonyms {
		c.ConfigSynonyms = nil
	}
	if !d.withDocumentation {
		c.Documentation = nil
	}
	return c
}

// listConfigResources lists no group and no subscription, since none has configs of its own.
func (c *call) listConfigResources(request *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	response := kmsg.NewPtrListConfigResourcesResponse()
	if err := c.Authorize(codec.OpDescribeConfigs, session.Cluster); err != nil || request.Version == 0 { // That lists only subscriptions.
		response.ErrorCode = c.code(forAdmin, err)
		return response
	}
	resources, err := c.configResources(request.ResourceTypes)
	response.ErrorCode = c.code(forAdmin, err)
	for _, r := range resources {
		response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: r.name, Type: int8(r.kind)})
	}
	return response
}

var resourceTypes = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
}

// configResources takes no kinds to mean all.
func (c *call) configResources(kinds []int8) ([]resource, error) {
	for _, kind := range kinds {
		if !slices.Contains(resourceTypes, kmsg.ConfigResourceType(kind)) {
			return nil, errcode.Errorf(errcode.UnsupportedVersion, "%d is not a type of resource that has configs", kind)
		}
	}
	topics, topicsErr := c.TopicNames()
	cluster, err := c.Metadata(codec.MetadataRequest{})
	if err := cmp.Or(topicsErr, err); err != nil {
		return nil, err
	}
	var resources []resource
	for _, kind := range []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeBroker} {
		for _, broker := range cluster.Brokers {
			resources = append(resources, resource{kind, formatInt(broker.ID)})
		}
	}
	for _, name := range slices.Sorted(topics) {
		resources = append(resources, resource{kmsg.ConfigResourceTypeTopic, name})
	}
	kinds = distinct(kinds, func(kind int8) int8 { return kind })
	return slices.DeleteFunc(resources, func(r resource) bool { return len(kinds) > 0 && !slices.Contains(kinds, int8(r.kind)) }), nil
}
