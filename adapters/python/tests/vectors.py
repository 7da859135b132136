"""The files that all signers share, and a verifier written from docs/formats.md."""

import hashlib
import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from weir_source import Signer, SourceKey, load_key

SHARED = Path(__file__).parents[2] / "testdata"
KEYS = SHARED / "keys"
KEY_NAMES = ["rsa", "p256", "p384", "p521", "ed25519"]
VECTORS: dict[str, Any] = json.loads((SHARED / "vectors.json").read_bytes())


class Record(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


def record_of(vector: dict[str, Any]) -> Record:
    def decoded(text: str | None) -> bytes | None:
        return None if text is None else bytes.fromhex(text)

    headers = [(h["name"], decoded(h["value"])) for h in vector["headers"]]
    key, value = decoded(vector["key"]), decoded(vector["value"])
    return Record(vector["topic"], key, value, headers)


def key_named(name: str) -> SourceKey:
    return load_key(KEYS / f"{name}.pkcs8.pem")


def new_signer() -> Signer:
    return Signer("exchange", key_named("ed25519"))


def signature_of(headers: Sequence[tuple[str, bytes | None]]) -> tuple[bytes, bytes]:
    (session_name, session), (run_name, run) = headers[-2:]
    assert (session_name, run_name) == ("weir-session", "weir-run")
    assert session and run
    return session, run


def verify_sent(record: Record) -> None:
    session, run = signature_of(record.headers)
    verify("ed25519", session, [run], [record])


def verify(key: str, session: bytes, runs: list[bytes], records: list[Record]) -> None:
    public = serialization.load_pem_public_key((KEYS / f"{key}.pub").read_bytes())
    end = 99 + int.from_bytes(session[97:99], "big")
    message, signature = b"weir session v1\0" + session[:end], session[end + 2 :]
    sha256 = hashes.SHA256()
    if isinstance(public, rsa.RSAPublicKey):
        public.verify(signature, message, padding.PSS(padding.MGF1(sha256), 32), sha256)
    elif isinstance(public, ec.EllipticCurvePublicKey):
        public.verify(signature, message, ec.ECDSA(sha256))
    else:
        assert isinstance(public, ed25519.Ed25519PublicKey)
        public.verify(signature, message)
    not_before, not_after = struct.unpack(">QQ", session[17:33])

    for run in runs:
        signed, _, count = struct.unpack(">QQI", run[18:38])
        assert run[2:18] == session[1:17] and not_before <= signed <= not_after
        salts = Cipher(algorithms.AES(run[-32:]), modes.CTR(bytes(16))).encryptor()
        root = _root([_leaf(salts.update(bytes(16)), r) for r in records[:count]])
        topic = records[0].topic.encode()
        message = b"weir run v1\0" + struct.pack(">H", len(topic)) + topic + run[:-96]
        run_key = ed25519.Ed25519PublicKey.from_public_bytes(session[33:65])
        run_key.verify(run[-96:-32], message + root)
        records = records[count:]
    assert not records


def _leaf(salt: bytes, record: Record) -> bytes:
    stated = dict(record.headers)
    op = stated.get("weir-op") or (b"delete" if record.value is None else b"insert")
    fields = [stated.get("weir-label") or b"", record.key]
    for name, value in record.headers:
        if not name.encode().lower().startswith(b"weir-"):
            fields += [name.encode(), value]
    data = b"\0" + salt + bytes([[b"insert", b"update", b"delete"].index(op) + 1])
    for field in [*fields, None, record.value]:
        data += struct.pack(">i", -1 if field is None else len(field)) + (field or b"")
    return hashlib.sha256(data).digest()


def _root(leaves: list[bytes]) -> bytes:
    if len(leaves) == 1:
        return leaves[0]
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + _root(leaves[:half]) + _root(leaves[half:])).digest()
