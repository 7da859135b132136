"""kafka-python through Weir.

client.py produce TOPIC         sends each line of its input
client.py consume TOPIC GROUP   prints each record's partition, offset and value
"""

import os
import signal
import sys
import threading
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer


def connection() -> dict[str, str]:
    settings = {"bootstrap_servers": os.environ["WEIR_BOOTSTRAP"]}
    if user := os.environ.get("WEIR_USER"):
        # These settings are all that Weir asks of a client.
        settings |= {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": os.environ["WEIR_CA"],
            "sasl_mechanism": "SCRAM-SHA-256",
            "sasl_plain_username": user,
            "sasl_plain_password": os.environ["WEIR_PASSWORD"],
        }
    return settings


def produce(topic: str) -> None:
    with closing(KafkaProducer(**connection(), acks="all")) as producer:
        sent = [producer.send(topic, line.rstrip(b"\n")) for line in sys.stdin.buffer]
        for future in sent:
            future.get()


def consume(topic: str, group: str) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = KafkaConsumer(
        topic,
        **connection(),
        group_id=group,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        auto_commit_interval_ms=1000,
    )
    with closing(consumer):
        while not stop.is_set():
            for records in consumer.poll(timeout_ms=500).values():
                for record in records:
                    value = (record.value or b"").decode()
                    print(record.partition, record.offset, value, flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["produce", topic]:
            produce(topic)
        case ["consume", topic, group]:
            consume(topic, group)
        case _:
            sys.exit(__doc__)
