"""Keeps a producer and a consumer alive across a reset, and prints what is read after it."""

import os
import sys
import time
import urllib.request
from collections.abc import Callable

library, address, url, mode = sys.argv[1:]
Clients = tuple[Callable[[bytes], object], Callable[[], list[bytes]]]


def confluent() -> Clients:
    from confluent_kafka import Consumer, Producer, TopicPartition

    producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
    config = {
        "bootstrap.servers": address,
        "group.id": "billing",
        "auto.offset.reset": "earliest",
    }
    consumer = Consumer(
        config | {"group.protocol": "consumer" if mode == "consumer" else "classic"}
    )
    if mode == "assign":
        consumer.assign([TopicPartition("orders", 0)])
    else:
        consumer.subscribe(["orders"])

    def send(value: bytes) -> None:
        producer.produce(
            "orders", value, on_delivery=lambda error, _: error and sys.exit(str(error))
        )
        producer.flush()

    return send, lambda: [m.value() for m in consumer.consume(10, 0.1) if not m.error()]


def kafka_python() -> Clients:
    from kafka import KafkaConsumer, KafkaProducer, TopicPartition

    producer = KafkaProducer(bootstrap_servers=address)
    group = None if mode == "assign" else "billing"
    consumer = KafkaConsumer(
        bootstrap_servers=address, group_id=group, auto_offset_reset="earliest"
    )
    if mode == "assign":
        consumer.assign([TopicPartition("orders", 0)])
    else:
        consumer.subscribe(["orders"])
    return (
        lambda value: producer.send("orders", value).get(),
        lambda: [m.value for batch in consumer.poll(100).values() for m in batch],
    )


send, poll = confluent() if library == "confluent-kafka" else kafka_python()


def round_trip(values: list[bytes]) -> list[bytes]:
    for value in values:
        send(value)
    read: list[bytes] = []
    while values[-1] not in read:
        read += poll()
    return read


round_trip([b"a", b"b"])
time.sleep(
    1
)  # A consumer that reads only while it is polled then has no fetch under way.
urllib.request.urlopen(url + "/api/reset", data=b"")
print(b" ".join(round_trip([b"1", b"2", b"3", b"4"])).decode(), flush=True)
os._exit(0)  # Closing the clients takes time, and shows nothing.
