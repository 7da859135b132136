"""publish.py CLIENT IDEMPOTENT TOPIC ROUND... sends what signers_test.go expects."""

import os
import sys
from collections.abc import Iterator
from typing import Any

from weir_source import Signer, confluent, kafka_python, load_key

Record = tuple[bytes | None, bytes | None, list[Any]]

client, idempotent, topic = sys.argv[1], sys.argv[2] == "true", sys.argv[3]
bootstrap, user, password, key_file = (
    os.environ[name] for name in ("BOOTSTRAP", "SOURCE", "PASSWORD", "SOURCE_KEY")
)
signer = Signer(user, load_key(key_file))


def rounds() -> Iterator[list[Record]]:
    trace, first = [("trace", b"1")], 0
    for size in map(int, sys.argv[4:]):
        yield [(b"k%d" % i, b"v%d" % i, trace) for i in range(first, first + size)]
        first += size
    twice = (b"twice", b"", [("weir-op", b"update"), *trace])
    yield [twice, twice, (b"gone", None, trace), (None, b"keyless", trace)]


def with_confluent() -> None:
    producer = confluent.SigningProducer(
        {
            "bootstrap.servers": bootstrap,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-256",
            "sasl.username": user,
            "sasl.password": password,
            "enable.idempotence": idempotent,
            "weir.signer": signer,
        }
    )
    outcomes: list[object] = []
    for records in rounds():
        outcomes.clear()
        for key, value, headers in records:
            producer.produce(
                topic,
                value,
                key,
                headers=headers,
                on_delivery=lambda error, _: outcomes.append(error),
            )
        producer.flush(100)
        assert outcomes == [None] * len(records), set(map(str, outcomes))


def with_kafka_python() -> None:
    producer = kafka_python.SigningProducer(
        bootstrap_servers=bootstrap,
        security_protocol="SASL_PLAINTEXT",
        sasl_mechanism="SCRAM-SHA-256",
        sasl_plain_username=user,
        sasl_plain_password=password,
        enable_idempotence=idempotent,
        acks="all",
        retries=100,
        weir_signer=signer,
    )
    for records in rounds():
        for answer in [producer.send(topic, v, k, h) for k, v, h in records]:
            answer.get(100)
    producer.close()


{"confluent-kafka": with_confluent, "kafka-python": with_kafka_python}[client]()
