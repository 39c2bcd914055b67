package kafka

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/server/session"
)

const (
	// kafkaDefault asks for the default count of partitions or replicas.
	kafkaDefault = -1
	// maxNewTopics bounds a CreateTopics, whose reply has all the configs of each.
	maxNewTopics = 10_000
	// errTooManyAtOnce is Kafka's POLICY_VIOLATION, which it gives to such a request.
	errTooManyAtOnce errcode.Code = 44
	// metadataTopic is Kafka's own. No cluster of Kafka could take a copy of a topic with that name.
	metadataTopic = "__cluster_metadata"
)

var errRepeatedTopic = errcode.Errorf(errcode.InvalidRequest, "the request names this topic more than once; name it once")

// limitTime applies an admin request's timeout. Kafka takes 0 to mean "begin,
// and do not wait"; here it leaves only the broker's own bound.
func (c *call) limitTime(timeoutMillis int32) (cancel func()) {
	return c.LimitTime(time.Duration(timeoutMillis) * time.Millisecond)
}

// creator serves one CreateTopics.
type creator struct {
	*call
	validateOnly    bool
	defaultReplicas int32
	// existing has the topics from before the request, and lookalikes has them by their metricName.
	existing   map[string]bool
	lookalikes map[string]string
}

// metricName is the same for two names that Kafka does not let exist together.
func metricName(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

func (c *call) newCreator(request *kmsg.CreateTopicsRequest) (*creator, error) {
	if len(request.Topics) > maxNewTopics {
		return nil, errcode.Errorf(errTooManyAtOnce, "the request has %d topics and the limit is %d; split it", len(request.Topics), maxNewTopics)
	}
	names, err := c.TopicNames()
	cr := &creator{call: c, validateOnly: request.ValidateOnly, defaultReplicas: c.DefaultReplicas(), existing: make(map[string]bool), lookalikes: make(map[string]string)}
	for name := range names {
		cr.existing[name], cr.lookalikes[metricName(name)] = true, name
	}
	return cr, err
}

func (c *call) createTopics(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	name := func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic }
	response, twice := kmsg.NewPtrCreateTopicsResponse(), repeated(request.Topics, name)
	cr, requestErr := c.newCreator(request)
	for _, topic := range distinct(request.Topics, name) {
		result, err := kmsg.NewCreateTopicsResponseTopic(), requestErr
		if err == nil && twice[topic.Topic] {
			err = errRepeatedTopic
		}
		if err == nil {
			err = cr.create(&topic, &result)
		}
		result.Topic, result.ErrorCode, result.ErrorMessage = topic.Topic, c.code(forConfigs, err), message(err)
		if result.Configs == nil {
			result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}

// create finds a request's faults in Kafka's order: name, configs, counts.
func (cr *creator) create(topic *kmsg.CreateTopicsRequestTopic, result *kmsg.CreateTopicsResponseTopic) error {
	if err := cr.AuthorizeCreate(topic.Topic); err != nil {
		return err
	}
	changes, err := initialConfigs(topic.Configs)
	if err := cmp.Or(cr.checkName(topic.Topic), err); err != nil {
		return err
	}
	replicas := cr.defaultReplicas
	if topic.ReplicationFactor > 0 {
		replicas = int32(topic.ReplicationFactor)
	}
	assignment, assignmentErr := assignmentOf(topic.ReplicaAssignment)
	if assignment != nil && len(assignment[0]) > 0 {
		replicas = int32(len(assignment[0]))
	}
	defaults := cr.TopicDefaults().Values(replicas)
	values, err := settings.ApplyConfigs(defaults, replicas, changes)
	if err := cmp.Or(err, checkCounts(topic), assignmentErr); err != nil {
		return err
	}
	configured, err := cr.ConfigRequest(topic.Topic, session.TopicSettings{Values: defaults, Replicas: replicas}, changes)
	if err == nil && configured.Configs == nil {
		values, err = settings.Apply(defaults, replicas, configured.Settings, nil)
		values = values.ForLevel1()
	}
	if err != nil {
		return err
	}
	created, err := cr.CreateTopic(codec.CreateTopicRequest{
		Name: topic.Topic, Partitions: orDefault(topic.NumPartitions), Replicas: orDefault(int32(topic.ReplicationFactor)),
		Assignment: assignment, Settings: configured.Settings, Configs: configured.Configs, ValidateOnly: cr.validateOnly,
	})
	if err != nil {
		return err
	}
	if result.TopicID = topicUUID(created.ID); !cr.Allowed(codec.OpDescribeConfigs, session.Topic(topic.Topic)) {
		result.ConfigErrorCode = int16(errcode.TopicDenied)
		return nil
	}
	for _, described := range settings.Describe(values, replicas) {
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: described.Name, Value: &described.Value, Source: int8(sourceOf(described))})
	}
	result.NumPartitions, result.ReplicationFactor = int32(len(created.Partitions)), int16(replicas)
	return nil
}

func (cr *creator) checkName(name string) error {
	switch other, collides := cr.lookalikes[metricName(name)]; {
	case name == metadataTopic:
		return errcode.Errorf(errcode.InvalidRequest, "Kafka reserves the name %s; choose another", name)
	case naming.IsInternal(name): // The core refuses it.
	case cr.existing[name]:
		return errcode.Errorf(errcode.TopicExists, "there is already a topic %q: use it, choose another name, or delete it first", name)
	case collides:
		return errcode.Errorf(errcode.InvalidTopic, `%q collides with the topic %q, since Kafka's tools take "." for "_"; choose another name`, name, other)
	}
	return naming.CheckTopic(name)
}

// initialConfigs takes the last of several values for a config.
func initialConfigs(configs []kmsg.CreateTopicsRequestTopicConfig) ([]codec.ConfigChange, error) {
	values := make(map[string]string, len(configs))
	for _, config := range configs {
		if config.Value == nil {
			return nil, errcode.Errorf(errcode.InvalidSetting, "the value of %.64q is null; give one, or leave the config out", config.Name)
		}
		values[config.Name] = strings.TrimSpace(*config.Value)
	}
	var changes []codec.ConfigChange
	for _, name := range slices.Sorted(maps.Keys(values)) {
		changes = append(changes, codec.ConfigChange{Name: name, Value: values[name]})
	}
	return changes, nil
}

// checkCounts leaves to the controller what that would refuse with the same code.
func checkCounts(topic *kmsg.CreateTopicsRequestTopic) error {
	switch assigned := len(topic.ReplicaAssignment) > 0; {
	case assigned && (topic.NumPartitions != kafkaDefault || topic.ReplicationFactor != kafkaDefault):
		return errcode.Errorf(errcode.InvalidRequest, "the request has both counts and an assignment; give one or the other")
	case topic.ReplicationFactor == 0:
		return errcode.Errorf(errcode.InvalidReplicas, "0 replicas: give at least 1, or -1 for the default")
	case topic.ReplicationFactor < kafkaDefault && topic.NumPartitions < 1:
		return errcode.Errorf(errcode.InvalidReplicas, "%d replicas: give at least 1, or -1 for the default", topic.ReplicationFactor)
	case topic.NumPartitions == 0:
		return errcode.Errorf(errcode.InvalidPartitions, "0 partitions: give at least 1, or -1 for the default")
	}
	return nil
}

// orDefault translates a count: the core's word for the default is 0, which Kafka refuses.
func orDefault(count int32) int32 {
	if count == kafkaDefault {
		return 0
	}
	return count
}

func (c *call) createPartitions(request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	name := func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic }
	response, twice := kmsg.NewPtrCreatePartitionsResponse(), repeated(request.Topics, name)
	for _, topic := range distinct(request.Topics, name) {
		err := errRepeatedTopic
		if !twice[topic.Topic] {
			err = c.growTopic(topic, request.ValidateOnly)
		}
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: c.code(forReassignment, err), ErrorMessage: message(err)})
	}
	return response
}

func (c *call) growTopic(topic kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	if err := c.Authorize(codec.OpAlter, session.Topic(topic.Topic)); err != nil {
		return err
	}
	current, err := c.existingTopic(topic.Topic)
	switch {
	case err != nil:
		return err
	case int(topic.Count) <= len(current.Partitions):
		return errcode.Errorf(errcode.InvalidPartitions, "topic %q already has %d partitions; give a higher count", topic.Topic, len(current.Partitions))
	}
	request := codec.AlterTopicRequest{Name: topic.Topic, Partitions: topic.Count, ValidateOnly: validateOnly}
	for _, partition := range topic.Assignment {
		request.Assignment = append(request.Assignment, partition.Replicas)
	}
	_, err = c.AlterTopic(request)
	return err
}

// existingTopic is for the requests in which Kafka takes an illegal name for an unknown one.
func (c *call) existingTopic(name string) (codec.TopicMetadata, error) {
	topic, err := c.DescribeTopic(name)
	if errors.Is(err, errcode.InvalidTopic) {
		err = errcode.Errorf(errcode.UnknownTopic, "%s", *message(err))
	}
	return topic, err
}
