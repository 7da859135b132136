"""A producer for kafka-python that signs:

producer = SigningProducer(bootstrap_servers=..., weir_signer=signer)
"""

import inspect
from collections.abc import Callable
from typing import Any

from kafka import KafkaProducer
from kafka.serializer import Serializer

from weir_source._format import Header
from weir_source._signer import Signer

__all__ = ["SigningProducer"]

_Serialize = Callable[[str, list[Header], Any], Any]


class SigningProducer(KafkaProducer):  # type: ignore[misc]
    """A KafkaProducer that signs each record, and raises if it cannot.

    It runs the serializers itself, to sign what they return. So a partitioner is
    given the serialized key and value in place of the objects.
    """

    def __init__(self, *, weir_signer: Signer, **configs: Any) -> None:  # noqa: ANN401
        self._weir_signer = weir_signer
        given = [configs.pop(f"{part}_serializer", None) for part in ("key", "value")]
        self._weir_key, self._weir_value = map(_uniform, given)
        self._weir_unclosed = [s for s in given if isinstance(s, Serializer)]
        super().__init__(**configs)

    def send(
        self,
        topic: str,
        value: object = None,
        key: object = None,
        headers: list[Header] | None = None,
        partition: int | None = None,
        timestamp_ms: int | None = None,
    ) -> Any:  # noqa: ANN401
        """Takes and returns what KafkaProducer.send does."""
        headers = list(headers or ())  # serializers may add to it
        key = _frozen(self._weir_key(topic, headers, key))
        value = _frozen(self._weir_value(topic, headers, value))
        headers = self._weir_signer.sign(topic, key, value, headers)
        return super().send(topic, value, key, headers, partition, timestamp_ms)

    def close(self, *args: object, **kwargs: object) -> None:
        """Closes the serializers too."""
        super().close(*args, **kwargs)
        while self._weir_unclosed:
            self._weir_unclosed.pop().close()


def _uniform(serializer: Any) -> _Serialize:  # noqa: ANN401
    if serializer is None:
        return lambda topic, headers, data: data
    if not isinstance(serializer, Serializer):
        return lambda topic, headers, data: serializer(data)
    if len(inspect.signature(serializer.serialize).parameters) == 2:  # before version 3
        return lambda topic, headers, data: serializer.serialize(topic, data)
    return lambda topic, headers, data: serializer.serialize(topic, headers, data)


def _frozen(data: object) -> bytes | None:
    if data is None or isinstance(data, bytes):
        return data
    if isinstance(data, bytearray | memoryview):
        return bytes(data)
    raise TypeError(f"a key or value must serialize to bytes, not {type(data)}")
