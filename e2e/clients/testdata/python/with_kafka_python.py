"""The driver for kafka-python."""

import os
from typing import Any

from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka.admin import ConfigResource

import driver

SETTINGS: dict[str, Any] = {"bootstrap_servers": os.environ["BROKER"]}
if "CA_FILE" in os.environ:
    SETTINGS |= driver.login() | {"ssl_cafile": os.environ["CA_FILE"]}


def produce(topic: str, _: str) -> None:
    for partition, codec in enumerate(driver.CODECS):
        compression = None if codec == "none" else codec
        producer = KafkaProducer(compression_type=compression, **SETTINGS)
        producer.send(topic, partition=partition, **driver.record(codec)).get()
        producer.close()


def consume(topic: str, group: str) -> None:
    own = {"group_id": group, "auto_offset_reset": "earliest"}
    if "isolation_level" in KafkaConsumer.DEFAULT_CONFIG:  # Not in 2.0.
        own["isolation_level"] = "read_committed"
    consumer = KafkaConsumer(topic, **own, **SETTINGS)
    while not driver.stop.is_set():
        batches = consumer.poll(200)
        for batch in batches.values():
            for r in batch:
                driver.show(r.partition, r.offset, r.key, r.value, r.headers)
        if batches:
            consumer.commit()
    consumer.close()


def admin(topic: str, group: str) -> None:
    client, first = KafkaAdminClient(**SETTINGS), TopicPartition(topic, 0)
    print("partitions", len(client.describe_topics([topic])[0]["partitions"]))
    configs = client.describe_configs([ConfigResource("topic", topic)])
    print("retention", configs["topic"][topic]["retention.ms"]["value"])
    for listed in client.list_groups():
        if listed["group_id"] == group:
            print("group", listed["group_id"])
    print("offset", client.list_group_offsets(group)[group][first].offset)

    new = {"num_partitions": 2, "configs": {"cleanup.policy": "compact"}}
    client.create_topics({f"{topic}-new": new})
    client.delete_topics([f"{topic}-old"])
    client.alter_configs([ConfigResource("topic", topic, {"retention.ms": "7200000"})])
    client.delete_records({first: 1})
    client.create_partitions({topic: 7})
    client.delete_groups([group])
    client.close()


def transact(topic: str, group: str) -> None:
    producer = KafkaProducer(transactional_id=topic, **SETTINGS)
    producer.init_transactions()
    for i, word in enumerate(driver.TRANSACTIONS):
        producer.begin_transaction()
        producer.send(topic, partition=0, **driver.record(word)).get()
        offsets = {TopicPartition(topic, i): OffsetAndMetadata(1, "", -1)}
        producer.send_offsets_to_transaction(offsets, group)
        if word == "aborted":
            producer.abort_transaction()
        else:
            producer.commit_transaction()
    producer.close()


driver.run(produce, consume, admin, transact)
