"""The driver for confluent-kafka."""

import os
import sys
from concurrent.futures import Future
from typing import Any

from confluent_kafka import (
    AcknowledgeType,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaException,
    Message,
    Producer,
    ShareConsumer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

import driver

SETTINGS = {"bootstrap.servers": os.environ["BROKER"]}
if "CA_FILE" in os.environ:
    SETTINGS |= {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": os.environ["CA_FILE"],
        "sasl.mechanism": os.environ["MECHANISM"],
        "sasl.username": os.environ["LOGIN"],
        "sasl.password": os.environ["PASSWORD"],
    }


def new_consumer(group: str) -> Consumer:
    protocol = os.environ.get("GROUP_PROTOCOL", "classic")
    own = {"group.id": group, "group.protocol": protocol}
    return Consumer(SETTINGS | own | {"auto.offset.reset": "earliest"})


def send(producer: Producer, topic: str, partition: int, word: str) -> None:
    errors = []
    producer.produce(
        topic,
        partition=partition,
        on_delivery=lambda error, _: errors.append(error),
        **driver.record(word),
    )
    producer.flush()
    if errors != [None]:
        raise KafkaException(*errors)


def only(futures: dict[Any, Future[Any]]) -> Any:
    (future,) = futures.values()
    return future.result()


def produce(topic: str, _: str) -> None:
    for partition, codec in enumerate(driver.CODECS):
        send(Producer(SETTINGS | {"compression.type": codec}), topic, partition, codec)


def consume(topic: str, group: str) -> None:
    consumer = new_consumer(group)
    consumer.subscribe([topic])
    while not driver.stop.is_set():
        if (m := consumer.poll(0.2)) is None:
            continue
        if m.error():
            raise KafkaException(m.error())
        driver.show(m.partition(), m.offset(), m.key(), m.value(), m.headers())
        consumer.commit(m, asynchronous=False)
    consumer.close()


def follow(topic: str, group: str) -> None:
    consumer = new_consumer(group)
    consumer.assign([TopicPartition(topic, i, 0) for i in range(len(driver.CODECS))])
    while not driver.stop.is_set():
        if (m := consumer.poll(0.2)) is None:
            continue
        if m.error():
            print(m.error(), file=sys.stderr)
        else:
            driver.show(m.partition(), m.offset(), m.key(), m.value(), m.headers())
    consumer.close()


def admin(topic: str, group: str) -> None:
    client = AdminClient(SETTINGS)
    print("partitions", len(client.list_topics().topics[topic].partitions))
    configs = only(client.describe_configs([ConfigResource("topic", topic)]))
    print("retention", configs["retention.ms"].value)
    for listed in client.list_consumer_groups().result().valid:
        if listed.group_id == group:
            print("group", listed.group_id)
    wanted = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, 0)])
    offsets = only(client.list_consumer_group_offsets([wanted]))
    print("offset", offsets.topic_partitions[0].offset)

    new = NewTopic(f"{topic}-new", 2, 1, config={"cleanup.policy": "compact"})
    only(client.create_topics([new]))
    only(client.delete_topics([f"{topic}-old"]))
    entry = ConfigEntry(
        "retention.ms", "7200000", incremental_operation=AlterConfigOpType.SET
    )
    change = ConfigResource("topic", topic, incremental_configs=[entry])
    only(client.incremental_alter_configs([change]))
    only(client.delete_records([TopicPartition(topic, 0, 1)]))
    only(client.create_partitions([NewPartitions(topic, 7)]))
    only(client.delete_consumer_groups([group]))


def transact(topic: str, group: str) -> None:
    consumer = new_consumer(group)
    producer = Producer(SETTINGS | {"transactional.id": topic})
    producer.init_transactions()
    for i, word in enumerate(driver.TRANSACTIONS):
        producer.begin_transaction()
        send(producer, topic, 0, word)
        producer.send_offsets_to_transaction(
            [TopicPartition(topic, i, 1)], consumer.consumer_group_metadata()
        )
        if word == "aborted":
            producer.abort_transaction()
        else:
            producer.commit_transaction()
    consumer.close()


def show_delivery(m: Message) -> None:
    if m.error():
        raise KafkaException(m.error())
    print(m.delivery_count(), end=" ")
    driver.show(m.partition(), m.offset(), m.key(), m.value(), m.headers())


def work(topic: str, group: str) -> None:
    with ShareConsumer(SETTINGS | {"group.id": group}) as consumer:
        consumer.subscribe([topic])
        while not driver.stop.is_set():
            for m in consumer.poll(0.2):
                show_delivery(m)


def verdict(m: Message) -> AcknowledgeType:
    if m.key() == b"bad":
        return AcknowledgeType.REJECT
    if m.key() == b"poison" or (m.key() == b"flaky" and m.delivery_count() == 1):
        return AcknowledgeType.RELEASE
    return AcknowledgeType.ACCEPT


def judge(topic: str, group: str) -> None:
    own = {"group.id": group, "share.acknowledgement.mode": "explicit"}
    with ShareConsumer(SETTINGS | own) as consumer:
        consumer.subscribe([topic])
        while not driver.stop.is_set():
            for m in consumer.poll(0.2):
                show_delivery(m)
                consumer.acknowledge(m, verdict(m))
            for error in consumer.commit_sync().values():
                if error:
                    raise error


driver.run(produce, consume, follow, admin, transact, work, judge)
