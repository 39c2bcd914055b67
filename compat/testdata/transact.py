"""transact.py BROKERS GROUP_PROTOCOL

Takes the commands of the Go package txnscript, one a line, and carries them out with librdkafka.
"""

import sys
from collections.abc import Callable

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

PARTITIONS = 3
FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}

config: dict[str, str] = {"bootstrap.servers": sys.argv[1]}
producers: dict[str, Producer] = {}
consumers: dict[str, Consumer] = {}


def retrying(call: Callable[[], None]) -> None:
    """librdkafka leaves it to the application to repeat a call whose error says so."""
    while True:
        try:
            return call()
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def open_producer(name: str, transactional_id: str, group: str = "", topic: str = "") -> None:
    producers[name] = Producer({**config, "transactional.id": transactional_id, "transaction.timeout.ms": 600_000})
    retrying(producers[name].init_transactions)
    if group:
        consumers[name] = Consumer(
            {**config, "group.id": group, "group.protocol": sys.argv[2], "auto.offset.reset": "earliest", "enable.auto.commit": False}
        )
        consumers[name].subscribe([topic])


def write(name: str, topic: str, records: list[tuple[int, str]]) -> None:
    errors: list[KafkaError | None] = []
    for partition, value in records:
        producers[name].produce(topic, value, partition=partition, on_delivery=lambda error, _: errors.append(error))
    producers[name].flush()
    # The first failure purges the other records, whose errors then say only that.
    for error in sorted(filter(None, errors), key=lambda error: error.code() not in FENCED):
        raise KafkaException(error)


def copy(name: str, topic: str, count: str) -> list[str]:
    consumer = consumers[name]
    records: list[tuple[int, str]] = []
    while len(records) < int(count):
        message = consumer.poll()
        if message.error():
            raise KafkaException(message.error())
        records.append((message.partition(), message.value().decode()))
    write(name, topic, records)
    positions = consumer.position(consumer.assignment())
    retrying(lambda: producers[name].send_offsets_to_transaction(positions, consumer.consumer_group_metadata()))
    return [value for _, value in records]


def committed(consumer: Consumer) -> list[TopicPartition]:
    """librdkafka hands a move of the coordinator to the application, which asks again."""
    while True:
        try:
            return consumer.committed(consumer.assignment())
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.NOT_COORDINATOR:
                raise


def abort(name: str) -> None:
    retrying(producers[name].abort_transaction)
    if consumer := consumers.get(name):
        for partition in committed(consumer):
            if partition.error:
                raise KafkaException(partition.error)
            consumer.seek(TopicPartition(partition.topic, partition.partition, max(0, partition.offset)))


def read(isolation: str, topic: str) -> list[str]:
    consumer = Consumer({**config, "group.id": "unused", "enable.auto.commit": False, "isolation.level": isolation, "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(PARTITIONS)])
    values: list[str] = []
    ended: set[int] = set()
    while len(ended) < PARTITIONS:
        message = consumer.poll()
        if not message.error():
            values.append(message.value().decode())
        elif message.error().code() == KafkaError._PARTITION_EOF:
            ended.add(message.partition())
        else:
            raise KafkaException(message.error())
    consumer.close()
    return values


commands: dict[str, Callable[..., list[str] | None]] = {
    "open": open_producer,
    "begin": lambda name: producers[name].begin_transaction(),
    "send": lambda name, topic, *values: write(name, topic, list(enumerate(values))),
    "copy": copy,
    "commit": lambda name: retrying(producers[name].commit_transaction),
    "abort": abort,
    "read": read,
}

for line in sys.stdin:
    verb, *args = line.split()
    try:
        print("ok", *(commands[verb](*args) or []), flush=True)
    except KafkaException as failure:
        print("fenced" if failure.args[0].code() in FENCED else f"failed {failure}", flush=True)
