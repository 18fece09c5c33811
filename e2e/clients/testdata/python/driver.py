"""What the Python drivers have in common."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
TRANSACTIONS = ["first", "aborted", "last"]

stop = threading.Event()


def record(word: str) -> dict[str, Any]:
    """Return the key, value and headers that stand for a word."""
    key = word.encode()
    headers = [("word", key), ("from", b"test")]
    return {"key": key, "value": key * 100, "headers": headers}


def show(
    partition: int,
    offset: int,
    key: bytes,
    value: bytes,
    headers: Iterable[tuple[str, bytes]],
) -> None:
    """Print a consumed record."""
    pairs = ",".join(f"{name}={data.decode()}" for name, data in headers)
    print(partition, offset, key.decode(), value.decode(), pairs, flush=True)


def login() -> dict[str, Any]:
    """Return the login settings, as kafka-python and aiokafka name them."""
    return {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": os.environ["MECHANISM"],
        "sasl_plain_username": os.environ["LOGIN"],
        "sasl_plain_password": os.environ["PASSWORD"],
    }


def run(*commands: Callable[[str, str], Any]) -> Any:
    """Call the command that the command line names."""
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    name, topic, group = sys.argv[1:]
    return {command.__name__: command for command in commands}[name](topic, group)
