"""confluent-kafka through Weir.

client.py produce TOPIC         sends each line of its input
client.py consume TOPIC GROUP   prints each record's partition, offset and value
"""

import os
import signal
import sys
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def connection() -> dict[str, Any]:
    settings = {"bootstrap.servers": os.environ["WEIR_BOOTSTRAP"]}
    if user := os.environ.get("WEIR_USER"):
        # These settings are all that Weir asks of a client.
        settings |= {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": os.environ["WEIR_CA"],
            "sasl.mechanism": "SCRAM-SHA-256",
            "sasl.username": user,
            "sasl.password": os.environ["WEIR_PASSWORD"],
        }
    return settings


def produce(topic: str) -> None:
    def delivered(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer(connection() | {"enable.idempotence": True})
    for line in sys.stdin.buffer:
        producer.produce(topic, line.rstrip(b"\n"), on_delivery=delivered)
        producer.poll(0)
    producer.flush()


def consume(topic: str, group: str) -> None:
    consumer = Consumer(
        connection()
        | {
            "group.id": group,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 1000,
        }
    )
    consumer.subscribe([topic])
    try:
        while True:
            if (message := consumer.poll(0.5)) is None:
                continue
            if error := message.error():
                raise KafkaException(error)
            value = (message.value() or b"").decode()
            print(message.partition(), message.offset(), value, flush=True)
    finally:
        consumer.close()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    match sys.argv[1:]:
        case ["produce", topic]:
            produce(topic)
        case ["consume", topic, group]:
            consume(topic, group)
        case _:
            sys.exit(__doc__)
