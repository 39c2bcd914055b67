"""client.py ACTION BROKERS TOPIC [COUNT | CONFIG=VALUE ...]: produce and consume as in confluent.py, or alter"""

import itertools
import sys

import kafka
from kafka.admin import ConfigResource, ConfigResourceType

action, brokers, topic = sys.argv[1], sys.argv[2].split(","), sys.argv[3]

if action == "produce":
    producer = kafka.KafkaProducer(bootstrap_servers=brokers)
    sent = [producer.send(topic, key=line.strip(), value=line.strip()) for line in sys.stdin.buffer]
    for future in sent:
        future.get()
    producer.close()
elif action == "alter":
    admin = kafka.KafkaAdminClient(bootstrap_servers=brokers)
    admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, dict(word.split("=") for word in sys.argv[4:]))])
    admin.close()
else:
    consumer = kafka.KafkaConsumer(topic, bootstrap_servers=brokers, group_id=topic, auto_offset_reset="earliest")
    for record in itertools.islice(consumer, int(sys.argv[4]) or None):
        print(record.value.decode(), flush=True)
    consumer.commit()
    consumer.close()
