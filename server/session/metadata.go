package session

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// Metadata describes the brokers as the caller reaches them, and the topics asked
// for. One that names no topic is a client's ping, and never waits for memory.
//
// A topic that the caller may not describe is left out of a listing. Asked for by
// name, it is denied without a look at whether it exists.
func (c *Call) Metadata(request codec.MetadataRequest) (codec.MetadataReply, error) {
	if err := checkCount(len(request.Topics), "topics"); err != nil {
		return codec.MetadataReply{}, err
	}
	if request.AllTopics && c.RequiresAuth() && c.judged() {
		if err := c.Policy().CheckSettled(); err != nil { // An empty list would say that all topics are gone.
			return codec.MetadataReply{}, err
		}
	}
	asked, denied := request.Topics, c.deniedTopics(&request)
	if len(denied) > 0 {
		request.Topics = slices.DeleteFunc(slices.Clone(asked), func(name string) bool { return denied[name] != nil })
	}
	seesCluster := c.Allowed(codec.OpDescribe, Cluster)
	request.Damage = request.Damage && seesCluster
	reply, err := c.metadata(request, len(asked) > 0)
	if !seesCluster {
		reply.Sick = nil
	}
	if request.AllTopics {
		reply.Topics = slices.DeleteFunc(reply.Topics, func(topic codec.TopicMetadata) bool { return c.hidesTopic(topic.Name) })
	}
	for i := range reply.Topics {
		reply.Topics[i] = c.withVisibleSettings(reply.Topics[i])
	}
	if err == nil && len(denied) > 0 {
		reply.Topics = inOrder(asked, reply.Topics, denied)
	}
	return reply, err
}

// MetadataForElections is Metadata for whoever may alter the cluster, who needs no right to any topic.
func (c *Call) MetadataForElections(request codec.MetadataRequest) (codec.MetadataReply, error) {
	if err := c.Authorize(codec.OpAlter, Cluster); err != nil {
		return codec.MetadataReply{}, err
	}
	if err := checkCount(len(request.Topics), "topics"); err != nil {
		return codec.MetadataReply{}, err
	}
	return c.metadata(request, len(request.Topics) > 0)
}

func (c *Call) metadata(request codec.MetadataRequest, namesTopics bool) (codec.MetadataReply, error) {
	if request.AllTopics || namesTopics {
		if err := c.reserveListing(); err != nil {
			return codec.MetadataReply{}, err
		}
	}
	return c.core.config.Broker.Metadata(c.ctx, c.Caller().Listener, request), nil
}

func (c *Call) deniedTopics(request *codec.MetadataRequest) map[string]error {
	if request.AllTopics || !c.judged() {
		return nil
	}
	denied := map[string]error{}
	for _, name := range request.Topics {
		if denied[name] != nil {
			continue
		}
		if err := c.Authorize(codec.OpDescribe, Topic(name)); err != nil {
			denied[name] = err
		}
	}
	return denied
}

// inOrder puts the denied topics in their places among the described ones, each once.
func inOrder(asked []string, described []codec.TopicMetadata, denied map[string]error) (all []codec.TopicMetadata) {
	for _, name := range asked {
		if err := denied[name]; err != nil {
			all = append(all, codec.TopicMetadata{Name: name, Err: errcode.AsError(err)})
			delete(denied, name)
		} else if len(described) > 0 && described[0].Name == name {
			all, described = append(all, described[0]), described[1:]
		}
	}
	return all
}

// withVisibleSettings leaves a caller that may not describe configs only the one that says whether records need keys.
func (s *Session) withVisibleSettings(topic codec.TopicMetadata) codec.TopicMetadata {
	if topic.Settings != nil && !s.Allowed(codec.OpDescribeConfigs, Topic(topic.Name)) {
		topic.Settings = map[string]string{settings.Cleanup: topic.Settings[settings.Cleanup]}
	}
	return topic
}
