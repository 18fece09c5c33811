"""Ends once new groups have read a record, with polls that time out in the middle of a join."""

import sys

from kafka import KafkaConsumer

for wait in (1, 2, 5, 10):
    consumer = KafkaConsumer(
        "orders",
        bootstrap_servers=sys.argv[1],
        group_id=f"g{wait}",
        auto_offset_reset="earliest",
    )
    while not consumer.poll(wait):
        pass
    consumer.close()
