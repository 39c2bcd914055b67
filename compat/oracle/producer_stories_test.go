package oracle

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func initProducer(id int64, epoch int16) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{ProducerID: id, ProducerEpoch: epoch, TransactionTimeoutMillis: 60_000}
}

// writer returns a function that sends two records as a new idempotent producer.
func (s *scene) writer(topic string) func(step string, epoch int16, sequence int32) {
	id := s.producerID()
	return func(step string, epoch int16, sequence int32) {
		s.ask(step, s.produce(topic, 0, batchOf("a", "b").by(id, epoch, sequence)))
	}
}

var producerStories = []story{
	{"ids", on(kmsg.InitProducerID), func(s *scene) {
		id := s.producerID()
		s.ask("a new producer", initProducer(-1, -1))
		s.ask("a producer that has an id", initProducer(id, 0))
		s.ask("an id without an epoch", initProducer(id, -1))
		s.ask("an epoch without an id", initProducer(-1, 3))
		s.ask("a negative timeout", edited(initProducer(-1, -1), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = -5 }))
		s.ask("an empty transactional id", edited(initProducer(-1, -1), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new("") }))
		s.ask("a transactional id", edited(initProducer(-1, -1), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new(s.name("x")) }))
	}},
	{"sequences", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		send := s.writer(t)
		send("the first batch", 0, 0)
		send("the next batch", 0, 2)
		send("the last batch again", 0, 2)
		send("the first batch again", 0, 0)
		send("a gap", 0, 6)
		send("an overlap", 0, 3)
		send("the batch that is due", 0, 4)
		s.readBack("each batch once", t)
		for sequence := int32(6); sequence < 14; sequence += 2 {
			send(fmt.Sprint("sequence ", sequence), 0, sequence)
		}
		send("the fifth batch from the end again", 0, 4)
		send("the sixth batch from the end again", 0, 2)
	}},
	{"producer epochs", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		send := s.writer(t)
		send("the first batch", 0, 0)
		send("a new epoch that goes on counting", 1, 2)
		send("a new epoch from sequence 0", 1, 0)
		send("the old epoch", 0, 2)
		send("a duplicate from the old epoch", 0, 0)
		send("the last epoch", 1<<15-1, 0)
		s.writer(t)("another producer", 0, 0)
		s.readBack("batches of several epochs", t)
	}},
	{"unknown producers", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		first := s.writer(t)
		first("an unknown producer in mid-sequence, in an empty log", 0, 5)
		first("its retry", 0, 5)
		s.writer(t)("an unknown producer in a later epoch", 3, 0)
		second := s.writer(t)
		second("an unknown producer in mid-sequence", 0, 5)
		second("its retry", 0, 5)
		second("its next batch", 0, 7)
		s.readBack("each batch once", t)
	}},
	{"a trim keeps the producer", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		send := s.writer(t)
		send("the first batch", 0, 0)
		s.trim(t, 2)
		send("the next batch after a trim", 0, 2)
	}},
	{"the topic is created again", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		send := s.writer(t)
		send("the first batch", 0, 0)
		s.dropTopic(t)
		s.topic("t", 1)
		send("the next batch, in the new topic", 0, 2)
		send("its retry", 0, 2)
		send("a new epoch, in the new topic", 1, 0)
	}},
}
