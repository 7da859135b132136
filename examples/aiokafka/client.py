"""aiokafka through Weir.

client.py produce TOPIC         sends each line of its input
client.py consume TOPIC GROUP   prints each record's partition, offset and value
"""

import asyncio
import os
import signal
import ssl
import sys
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


def connection() -> dict[str, Any]:
    settings: dict[str, Any] = {"bootstrap_servers": os.environ["WEIR_BOOTSTRAP"]}
    if user := os.environ.get("WEIR_USER"):
        # These settings are all that Weir asks of a client.
        settings |= {
            "security_protocol": "SASL_SSL",
            "ssl_context": ssl.create_default_context(cafile=os.environ["WEIR_CA"]),
            "sasl_mechanism": "SCRAM-SHA-256",
            "sasl_plain_username": user,
            "sasl_plain_password": os.environ["WEIR_PASSWORD"],
        }
    return settings


async def produce(topic: str, values: list[bytes]) -> None:
    async with AIOKafkaProducer(**connection(), enable_idempotence=True) as producer:
        await asyncio.gather(*[await producer.send(topic, value) for value in values])


async def consume(topic: str, group: str) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with AIOKafkaConsumer(
        topic,
        **connection(),
        group_id=group,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        auto_commit_interval_ms=1000,
    ) as consumer:
        while not stop.is_set():
            for records in (await consumer.getmany(timeout_ms=500)).values():
                for record in records:
                    value = (record.value or b"").decode()
                    print(record.partition, record.offset, value, flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["produce", topic]:
            asyncio.run(produce(topic, sys.stdin.buffer.read().splitlines()))
        case ["consume", topic, group]:
            asyncio.run(consume(topic, group))
        case _:
            sys.exit(__doc__)
