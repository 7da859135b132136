"""Producers for confluent-kafka that sign. Put a Signer in the config:

producer = SigningProducer({"bootstrap.servers": ..., "weir.signer": signer})
"""

from collections.abc import Mapping
from typing import Any, NoReturn

from confluent_kafka import Producer, SerializingProducer

from weir_source._errors import SigningError
from weir_source._signer import Signer

__all__ = ["SigningProducer", "SigningSerializingProducer"]


class SigningProducer(Producer):
    """A Producer that signs each message, and raises if it cannot."""

    def __init__(self, config: Mapping[str, Any], /, **more: Any) -> None:  # noqa: ANN401
        config = {**config, **more}
        signer = config.pop("weir.signer", None)
        if not isinstance(signer, Signer):
            raise SigningError('the config needs a Signer under "weir.signer"')
        self._weir_signer = signer
        super().__init__(config)

    def produce(
        self,
        topic: str,
        value: str | bytes | None = None,
        key: str | bytes | None = None,
        *args: Any,  # noqa: ANN401
        headers: Any = None,  # noqa: ANN401
        **kwargs: Any,  # noqa: ANN401
    ) -> None:
        """Takes what Producer.produce does, with headers only by keyword."""
        key, value = _encoded(key), _encoded(value)
        pairs = headers.items() if isinstance(headers, Mapping) else headers or ()
        given = [(_name(name), _encoded(v)) for name, v in pairs]
        kwargs["headers"] = self._weir_signer.sign(topic, key, value, given)
        super().produce(topic, value, key, *args, **kwargs)

    def produce_batch(self, *args: object, **kwargs: object) -> NoReturn:
        """Is refused, because it sends no headers."""
        raise SigningError(
            "produce_batch sends no headers, so it cannot carry a signature\n"
            "hint: call produce for each message; they are batched all the same"
        )


class SigningSerializingProducer(SerializingProducer, SigningProducer):  # type: ignore[misc]
    """A SerializingProducer that signs what its serializers return."""


def _encoded(data: str | bytes | None) -> bytes | None:
    if data is None or isinstance(data, bytes):
        return data
    return data.encode() if isinstance(data, str) else memoryview(data).tobytes()


def _name(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode()
