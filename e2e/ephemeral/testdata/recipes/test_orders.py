import pytest
from confluent_kafka import Consumer, Producer


@pytest.mark.parametrize("order", [b"second order", b"another second order"])
def test_only_the_seed_comes_first(kafka: str, order: bytes) -> None:
    producer = Producer({"bootstrap.servers": kafka})
    producer.produce("orders", order)
    assert producer.flush(60) == 0
    consumer = Consumer(
        {
            "bootstrap.servers": kafka,
            "group.id": "billing",
            "auto.offset.reset": "earliest",
        }
    )
    consumer.subscribe(["orders"])
    assert [message.value() for message in consumer.consume(2, 60)] == [
        b"first order",
        order,
    ]
    consumer.close()
