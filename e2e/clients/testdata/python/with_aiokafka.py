"""The driver for aiokafka."""

import asyncio
import os
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource
from aiokafka.helpers import create_ssl_context

import driver

SETTINGS: dict[str, Any] = {"bootstrap_servers": os.environ["BROKER"]}
if "CA_FILE" in os.environ:
    context = create_ssl_context(cafile=os.environ["CA_FILE"])
    SETTINGS |= driver.login() | {"ssl_context": context}


async def produce(topic: str, _: str) -> None:
    for i, codec in enumerate(driver.CODECS):
        compression = None if codec == "none" else codec
        async with AIOKafkaProducer(compression_type=compression, **SETTINGS) as p:
            await p.send_and_wait(topic, partition=i, **driver.record(codec))


async def consume(topic: str, group: str) -> None:
    async with AIOKafkaConsumer(
        topic,
        group_id=group,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        **SETTINGS,
    ) as consumer:
        while not driver.stop.is_set():
            batches = await consumer.getmany(timeout_ms=200)
            for batch in batches.values():
                for r in batch:
                    driver.show(r.partition, r.offset, r.key, r.value, r.headers)
            if batches:
                await consumer.commit()


async def admin(topic: str, group: str) -> None:
    client, first = AIOKafkaAdminClient(**SETTINGS), TopicPartition(topic, 0)
    await client.start()
    print("partitions", len((await client.describe_topics([topic]))[0]["partitions"]))
    (reply,) = await client.describe_configs([ConfigResource("topic", topic)])
    entries = reply.to_object()["resources"][0]["config_entries"]
    configs = {entry["config_names"]: entry["config_value"] for entry in entries}
    print("retention", configs["retention.ms"])
    for name, *_ in await client.list_consumer_groups():
        if name == group:
            print("group", name)
    print("offset", (await client.list_consumer_group_offsets(group))[first].offset)

    new = NewTopic(f"{topic}-new", 2, 1, topic_configs={"cleanup.policy": "compact"})
    await client.create_topics([new])
    await client.delete_topics([f"{topic}-old"])
    change = ConfigResource("topic", topic, {"retention.ms": "7200000"})
    await client.alter_configs([change])
    await client.delete_records({first: RecordsToDelete(1)})
    await client.create_partitions({topic: NewPartitions(7)})
    await client.close()


async def transact(topic: str, group: str) -> None:
    async with AIOKafkaProducer(transactional_id=topic, **SETTINGS) as p:
        for i, word in enumerate(driver.TRANSACTIONS):
            await p.begin_transaction()
            await p.send_and_wait(topic, partition=0, **driver.record(word))
            await p.send_offsets_to_transaction({TopicPartition(topic, i): 1}, group)
            if word == "aborted":
                await p.abort_transaction()
            else:
                await p.commit_transaction()


asyncio.run(driver.run(produce, consume, admin, transact))
