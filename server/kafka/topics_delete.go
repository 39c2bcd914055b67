package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// deletion names a topic as DeleteTopics does: by name, or from version 6 on by id.
type deletion struct {
	named bool
	name  string
	id    [16]byte
}

func (c *call) deleteTopics(request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	defer c.limitTime(request.TimeoutMillis)()
	var deletions []deletion
	for _, name := range request.TopicNames {
		deletions = append(deletions, deletion{named: true, name: name})
	}
	for _, topic := range request.Topics {
		deletions = append(deletions, deletion{named: topic.Topic != nil, name: orEmpty(topic.Topic), id: topic.TopicID})
	}
	whole := func(d deletion) deletion { return d }
	twice := repeated(deletions, whole)
	deletions = distinct(deletions, whole)

	// All are looked up before any is deleted, to find a topic that is given both by name and by id.
	var found []deletion
	response := kmsg.NewPtrDeleteTopicsResponse()
	answer := func(d deletion, err error) {
		result := kmsg.DeleteTopicsResponseTopic{TopicID: d.id, ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)}
		if d.named {
			result.Topic = &d.name
		}
		response.Topics = append(response.Topics, result)
	}
	for _, d := range deletions {
		if twice[d] {
			answer(d, errRepeatedTopic)
		} else if topic, err := c.lookUpDeletion(d); err != nil {
			answer(topic, err)
		} else {
			found = append(found, topic)
		}
	}
	twice = repeated(found, whole)
	for _, d := range distinct(found, whole) {
		err := errRepeatedTopic
		if !twice[d] {
			_, err = c.DeleteTopic(codec.DeleteTopicRequest{Name: d.name, ID: d.id})
		}
		answer(d, err)
	}
	return response
}

// lookUpDeletion returns d with both a name and an id. With an error, it has no more than the caller may know.
func (c *call) lookUpDeletion(d deletion) (deletion, error) {
	switch {
	case d.named == (d.id != noTopicID):
		return d, errcode.Errorf(errcode.InvalidRequest, "give either a topic's name or its id")
	case d.named:
		topic, err := c.existingTopic(d.name)
		if err == nil {
			err = c.AuthorizeDelete(d.name)
		}
		if err != nil {
			return d, err
		}
		return deletion{true, d.name, topicUUID(topic.ID)}, nil
	}
	name, err := c.TopicByID(d.id)
	if err != nil {
		return d, err
	}
	if err = c.AuthorizeDelete(name); err != nil && !c.Allowed(codec.OpDescribe, session.Topic(name)) {
		return d, errcode.Of(err) // Its message has the name.
	}
	return deletion{true, name, d.id}, err
}
