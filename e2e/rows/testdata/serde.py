"""Confluent's serializers and deserializers, through Weir.

serde.py produce TOPIC SCHEMA [KEY_SCHEMA]   sends each {"key", "value"} of its input
serde.py consume TOPIC SCHEMA [KEY_SCHEMA]   prints the same, up to the topic's end

A schema is an .avsc file, or a .proto file whose last message is the record.
"""

import datetime
import decimal
import importlib
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import (
    SerializationContext,
    StringDeserializer,
    StringSerializer,
)

Convert = Callable[[Any, SerializationContext], Any]

registry = SchemaRegistryClient({"url": os.environ["WEIR_REGISTRY"]})
connection = {
    "bootstrap.servers": os.environ["WEIR_BOOTSTRAP"],
    "security.protocol": "SASL_SSL",
    "ssl.ca.location": os.environ["WEIR_CA"],
    "sasl.mechanism": "SCRAM-SHA-256",
    "sasl.username": os.environ["WEIR_USER"],
    "sasl.password": os.environ["WEIR_PASSWORD"],
}


def avro(schema: Path) -> tuple[Convert, Convert]:
    from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

    return AvroSerializer(registry, schema.read_text()), AvroDeserializer(
        registry, schema.read_text()
    )


def protobuf(schema: Path) -> tuple[Convert, Convert]:
    from confluent_kafka.schema_registry.protobuf import (
        ProtobufDeserializer,
        ProtobufSerializer,
    )
    from google.protobuf.json_format import MessageToDict, ParseDict
    from grpc_tools import protoc

    with tempfile.TemporaryDirectory() as generated:
        sources = [str(path) for path in schema.parent.glob("*.proto")]
        if protoc.main(
            ["protoc", f"-I{schema.parent}", f"--python_out={generated}", *sources]
        ):
            sys.exit("protoc failed")
        sys.path.append(generated)
        module = importlib.import_module(f"{schema.stem}_pb2")
    message = getattr(module, list(module.DESCRIPTOR.message_types_by_name)[-1])
    write, read = ProtobufSerializer(message, registry), ProtobufDeserializer(message)
    return (
        lambda value, context: write(ParseDict(value, message()), context),
        lambda data, context: MessageToDict(read(data, context)),
    )


def serde(schema: str | None) -> tuple[Convert, Convert]:
    if schema is None:
        return StringSerializer(), StringDeserializer()
    return avro(Path(schema)) if schema.endswith(".avsc") else protobuf(Path(schema))


def logical(members: dict[str, Any]) -> object:
    """Reads {"decimal": "1.50"} and {"date": "2026-01-31"} as Avro's logical types."""
    if members.keys() == {"decimal"}:
        return decimal.Decimal(members["decimal"])
    if members.keys() == {"date"}:
        return datetime.date.fromisoformat(members["date"])
    return members


def produce(topic: str, value: Convert, key: Convert) -> None:
    def delivered(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer(connection | {"enable.idempotence": True})
    for line in sys.stdin:
        record = json.loads(line, object_hook=logical)
        producer.produce(
            topic,
            value(record["value"], SerializationContext(topic, "value")),
            key(record["key"], SerializationContext(topic, "key")),
            on_delivery=delivered,
        )
    producer.flush()


def consume(topic: str, value: Convert, key: Convert) -> None:
    consumer = Consumer(
        connection
        | {"group.id": topic, "enable.auto.commit": False, "enable.partition.eof": True}
    )
    consumer.assign([TopicPartition(topic, 0, 0)])
    while True:
        if (message := consumer.poll(1)) is None:
            continue
        if error := message.error():
            if error.code() == KafkaError._PARTITION_EOF:
                return
            raise KafkaException(error)
        record = {
            "key": key(message.key(), SerializationContext(topic, "key")),
            "value": value(message.value(), SerializationContext(topic, "value")),
        }
        print(json.dumps(record, default=str, separators=(",", ":"), sort_keys=True))


def main(
    action: str, topic: str, value_schema: str, key_schema: str | None = None
) -> None:
    (write_value, read_value), (write_key, read_key) = (
        serde(value_schema),
        serde(key_schema),
    )
    if action == "produce":
        produce(topic, write_value, write_key)
    else:
        consume(topic, read_value, read_key)


if __name__ == "__main__":
    main(*sys.argv[1:])
