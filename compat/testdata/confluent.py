"""confluent.py ACTION BROKERS TOPIC [COUNT] [CONFIG=VALUE ...]

produce  sends each line of its input as it comes, and fails if any is not delivered
consume  prints COUNT values in the topic's group and commits; with 0, until it is killed
admin    manages the topic, and checks each answer
"""

import sys
import time
from collections.abc import Callable

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, KafkaException, Message, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, NewTopic, OffsetSpec

action, brokers, topic, *rest = sys.argv[1:]
config: dict[str, str] = {"bootstrap.servers": brokers, **dict(word.split("=", 1) for word in rest if "=" in word)}


def produce() -> None:
    def delivered(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer({"enable.idempotence": True, **config})
    for line in sys.stdin:
        producer.produce(topic, key=line.strip(), value=line.strip(), on_delivery=delivered)
        producer.poll(0)
    producer.flush()


def consume(count: int) -> None:
    consumer = Consumer({"group.id": topic, "auto.offset.reset": "earliest", **config})
    consumer.subscribe([topic])
    read = 0
    while count == 0 or read < count:
        message = consumer.poll()
        if message.error():
            raise KafkaException(message.error())
        print(message.value().decode(), flush=True)
        read += 1
    consumer.close()  # It commits.


def until(condition: Callable[[], bool]) -> None:
    """Waits for a change to reach the broker that answers. The caller's timeout ends it."""
    while not condition():
        time.sleep(0.05)


def admin() -> None:
    client = AdminClient(config)

    def result(futures: dict):
        (future,) = futures.values()
        return future.result()

    def configs() -> dict[str, str]:
        entries = result(client.describe_configs([ConfigResource("topic", topic)]))
        return {name: entry.value for name, entry in entries.items() if not entry.is_default}

    def partitions() -> int:
        listed = client.list_topics().topics.get(topic)
        return len(listed.partitions) if listed else 0

    assert len(client.describe_cluster().result().nodes) == 3
    result(client.create_topics([NewTopic(topic, 2, 3, config={"retention.ms": "3600000"})]))
    result(client.create_partitions([NewPartitions(topic, 3)]))
    until(lambda: partitions() == 3)
    described = result(client.describe_topics(TopicCollection([topic])))
    assert described.topic_id.get_most_significant_bits() or described.topic_id.get_least_significant_bits()

    # The old call replaces all configs, and the new one changes those that it names.
    result(client.alter_configs([ConfigResource("topic", topic, set_config={"segment.ms": "60000", "compression.type": "producer"})]))
    until(lambda: configs().get("segment.ms") == "60000")
    until(lambda: "retention.ms" not in configs())
    change = ConfigEntry("message.timestamp.type", "LogAppendTime", incremental_operation=AlterConfigOpType.SET)
    result(client.incremental_alter_configs([ConfigResource("topic", topic, incremental_configs=[change])]))
    until(lambda: configs().items() >= {"message.timestamp.type": "LogAppendTime", "segment.ms": "60000"}.items())

    producer = Producer(config)
    for _ in range(10):
        producer.produce(topic, b"value", partition=0)
    producer.flush()
    assert result(client.delete_records([TopicPartition(topic, 0, 4)])).low_watermark == 4
    for spec, offset in (OffsetSpec.earliest(), 4), (OffsetSpec.latest(), 10):
        assert result(client.list_offsets({TopicPartition(topic, 0): spec})).offset == offset

    result(client.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(topic, [TopicPartition(topic, 0, 7)])]))
    committed = result(client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)])).topic_partitions
    assert [(p.partition, p.offset) for p in committed] == [(0, 7)], committed
    assert topic in [group.group_id for group in client.list_consumer_groups().result().valid]
    assert result(client.describe_consumer_groups([topic])).members == []
    result(client.delete_consumer_groups([topic]))

    result(client.delete_topics([topic]))
    until(lambda: partitions() == 0)


if action == "consume":
    consume(int(rest[0]))
else:
    {"produce": produce, "admin": admin}[action]()
