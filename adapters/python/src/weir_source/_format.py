"""The bytes of a session and of a run of one record, as docs/formats.md gives them."""

import hashlib
import struct
from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from weir_source._errors import SigningError
from weir_source._key import SourceKey

Header = tuple[str, bytes | None]

OP, LABEL, SESSION, RUN = "weir-op", "weir-label", "weir-session", "weir-run"

_VERSION = 1
_INSERT, _UPDATE, _DELETE = 1, 2, 3
_OPS: dict[bytes | None, int] = {
    b"insert": _INSERT,
    b"update": _UPDATE,
    b"delete": _DELETE,
}
_NULL = b"\xff\xff\xff\xff"


def reserved(name: str) -> bool:
    """Reports whether a header belongs to Weir. Only ASCII has case here."""
    return name.encode()[:5].lower() == b"weir-"


def leaf(
    seed: bytes, key: bytes | None, value: bytes | None, headers: Sequence[Header]
) -> bytes:
    """Hashes a record. In a run of one, that is the root."""
    ops = {_OPS.get(v, 0) for name, v in headers if name == OP}
    if len(ops) > 1 or 0 in ops:
        raise SigningError(
            f'the header "{OP}" must be "insert", "update" or "delete", '
            "and say one thing only"
        )
    labels = {v or b"" for name, v in headers if name == LABEL}
    if len(labels) > 1:
        raise SigningError(f'the header "{LABEL}" must say one thing only')
    op = ops.pop() if ops else _DELETE if value is None else _INSERT
    salt = Cipher(algorithms.AES(seed), modes.ECB()).encryptor().update(bytes(16))

    fields: list[bytes | None] = [labels.pop() if labels else b"", key]
    for name, v in headers:
        if not reserved(name):
            fields += (name.encode(), v)
    digest = hashlib.sha256(b"\0" + salt + bytes([op]))
    for field in (*fields, None, value):
        digest.update(_NULL if field is None else struct.pack(">i", len(field)))
        digest.update(field or b"")
    return digest.digest()


class Session:
    """A key for runs, and the header in which a source's long-term key names it."""

    def __init__(
        self,
        source: str,
        key: SourceKey,
        session_id: bytes,
        run_key_seed: bytes,
        not_before: int,
        not_after: int,
    ) -> None:
        self._id = session_id
        self._run_key = Ed25519PrivateKey.from_private_bytes(run_key_seed)
        body = (
            struct.pack(">B16sQQ", _VERSION, session_id, not_before, not_after)
            + self._run_key.public_key().public_bytes_raw()
            + bytes.fromhex(key.fingerprint)
            + _short(source.encode())
        )
        self.header = body + _short(key.sign(b"weir session v1\0" + body))

    def run(
        self, topic: str, signed: int, number: int, seed: bytes, root: bytes
    ) -> bytes:
        """Returns the header of a run that is not bound to a partition."""
        flags, count, attempt = 0, 1, 1
        statement = struct.pack(
            ">BB16sQQII", _VERSION, flags, self._id, signed, number, count, attempt
        )
        message = b"weir run v1\0" + _short(topic.encode()) + statement + root
        return statement + self._run_key.sign(message) + seed


def _short(field: bytes) -> bytes:
    return struct.pack(">H", len(field)) + field
