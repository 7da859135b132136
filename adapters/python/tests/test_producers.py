"""The producers, against the mock cluster that librdkafka has built in."""

from collections.abc import Iterator
from typing import Any

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from kafka.serializer import Serializer
from vectors import VECTORS, Record, new_signer, record_of, verify_sent

from weir_source import SigningError, confluent, kafka_python

TOPIC = "quotes.eu-1"
RECORDS = [record_of(v) for v in VECTORS["records"]]


@pytest.fixture
def broker() -> Iterator[str]:
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (only,) = host.list_topics(TOPIC, timeout=30).brokers.values()
    yield f"{only.host}:{only.port}"


def read_verified(broker: str, count: int) -> list[Record]:
    consumer = Consumer({"bootstrap.servers": broker, "group.id": "g"})
    consumer.assign([TopicPartition(TOPIC, 0, 0)])
    messages: list[Any] = consumer.consume(count, timeout=30)
    consumer.close()
    records = [Record(TOPIC, m.key(), m.value(), m.headers()) for m in messages]
    assert len(records) == count
    for record in records:
        verify_sent(record)
    return records


def test_confluent_sends_the_bytes_that_it_signed(broker: str) -> None:
    config = {"bootstrap.servers": broker, "weir.signer": new_signer()}
    producer = confluent.SigningProducer(config)
    for r in RECORDS:
        producer.produce(TOPIC, r.value, r.key, 0, headers=r.headers)
    producer.produce(TOPIC, "größe", key="é", partition=0, headers={"h": "ü"})
    assert producer.flush(30) == 0
    got = read_verified(broker, len(RECORDS) + 1)
    assert [r[:3] for r in got[:-1]] == [r[:3] for r in RECORDS]
    assert got[-1].headers[0] == ("h", "ü".encode())


def test_confluent_signs_after_its_serializers(broker: str) -> None:
    def serialize(value: object, context: Any) -> bytes:  # noqa: ANN401
        context.headers.append(("schema", b"7"))
        return str(value).encode()

    config = {"bootstrap.servers": broker, "weir.signer": new_signer()}
    config["value.serializer"] = serialize
    producer = confluent.SigningSerializingProducer(config)
    producer.produce(TOPIC, key="k", value=42, partition=0, headers=[])
    assert producer.flush(30) == 0
    (got,) = read_verified(broker, 1)
    assert (got.key, got.value, got.headers[0]) == (b"k", b"42", ("schema", b"7"))


def test_confluent_sends_nothing_that_it_cannot_sign(broker: str) -> None:
    with pytest.raises(SigningError, match="needs a Signer"):
        confluent.SigningProducer({"bootstrap.servers": broker})
    config = {"bootstrap.servers": broker, "weir.signer": new_signer()}
    producer = confluent.SigningProducer(config)
    with pytest.raises(SigningError, match="weir-op"):
        producer.produce(TOPIC, b"v", headers={"weir-op": "upsert"})
    with pytest.raises(SigningError, match="sends no headers"):
        producer.produce_batch(TOPIC, [{"value": b"v"}])
    assert len(producer) == 0


class Tagging(Serializer):  # type: ignore[misc]
    closed = 0

    def serialize(self, topic: str, headers: list[Any], data: object) -> bytearray:
        headers.append(("schema", b"7"))
        return bytearray(str(data).encode())

    def close(self) -> None:
        self.closed += 1


def test_kafka_python_signs_after_its_serializers(broker: str) -> None:
    tagging = Tagging()
    producer = kafka_python.SigningProducer(
        bootstrap_servers=broker,
        api_version=(2, 1),
        weir_signer=new_signer(),
        key_serializer=str.encode,
        value_serializer=tagging,
    )
    reused: list[Any] = [("trace", b"1")]
    for value in (1, 2):
        producer.send(TOPIC, value, "k", reused, partition=0).get(30)
    with pytest.raises(SigningError, match="weir-op"):
        producer.send(TOPIC, 3, "k", [("weir-op", b"upsert")])
    producer.close()
    want = [("trace", b"1"), ("schema", b"7")]
    got = [(r.key, r.value, r.headers[:-2]) for r in read_verified(broker, 2)]
    assert got == [(b"k", b"1", want), (b"k", b"2", want)]
    assert (len(reused), tagging.closed) == (1, 1)
