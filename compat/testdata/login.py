"""login.py TOPIC

Each line of the input is a client's configuration, as JSON. The client produces one record and reads it back.
It then prints "ok", or the name of the first error.
"""

import json
import sys

from confluent_kafka import Consumer, KafkaError, Message, Producer, TopicPartition


def attempt(topic: str, config: dict[str, str]) -> str:
    outcomes: list[KafkaError | Message] = []
    producer = Producer({**config, "error_cb": outcomes.append})
    producer.produce(topic, b"value", on_delivery=lambda error, message: outcomes.append(error or message))
    while not outcomes:
        producer.poll(0.05)
    if isinstance(stored := outcomes[0], KafkaError):
        producer.purge()
        return stored.name()
    consumer = Consumer({**config, "group.id": topic, "enable.auto.commit": False, "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, stored.partition(), stored.offset())])
    assert consumer.poll().value() == b"value"
    consumer.close()
    return "ok"


for line in sys.stdin:
    print(attempt(sys.argv[1], json.loads(line)), flush=True)
