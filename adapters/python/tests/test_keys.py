import base64
import hashlib
import random
from pathlib import Path

import pytest
from vectors import KEYS

from weir_source import SigningError, load_key, parse_key

PASSPHRASE = "pässword"


def fingerprint(name: str) -> str:
    lines = (KEYS / f"{name}.pub").read_text().splitlines()
    return hashlib.sha256(base64.b64decode("".join(lines[1:-1]))).hexdigest()


@pytest.mark.parametrize("path", sorted(KEYS.glob("*.pem")), ids=lambda p: p.name)
def test_keys_load_as_openssl_and_cosign_write_them(path: Path) -> None:
    passphrase = PASSPHRASE if "encrypted" in path.name else ""
    key = load_key(path, passphrase)
    assert repr(key) == f"<source key {fingerprint(path.name.split('.')[0])}>"
    if passphrase:
        with pytest.raises(SigningError, match="no passphrase was given"):
            load_key(path)
        with pytest.raises(SigningError, match="the passphrase is wrong"):
            load_key(path, "password")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", " \n  ", "\n\n"])
def test_a_key_loads_however_its_file_was_saved(encoding: str, newline: str) -> None:
    text = (KEYS / "p256.sec1-encrypted.pem").read_text().replace("\n", newline)
    key = parse_key(text.encode(encoding), PASSPHRASE)
    assert key.fingerprint == fingerprint("p256")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("refused/rsa1024.pem", "has 1024 bits"),
        ("refused/rsa-pss.pem", "type is RSA-PSS"),
        ("refused/p224.pem", "type is ECDSA on secp224r1"),
        ("refused/secp256k1.pem", "type is ECDSA on secp256k1"),
        ("refused/x25519.pem", "type is X25519"),
        ("refused/ed448.pem", "type is Ed448"),
        ("rsa.pub", "holds no private key"),
    ],
)
def test_a_key_that_cannot_serve_is_refused_with_its_cause(
    name: str, cause: str
) -> None:
    with pytest.raises(SigningError, match=f"{Path(name).name}: .*{cause}"):
        load_key(KEYS / name)


def test_a_file_that_is_short_or_ambiguous_is_refused() -> None:
    pem = (KEYS / "rsa.pkcs8.pem").read_bytes()
    with pytest.raises(SigningError, match="cut short"):
        parse_key(pem[:500])
    with pytest.raises(SigningError, match="holds 2 private keys"):
        parse_key(pem + pem)


def test_a_damaged_file_raises_nothing_but_a_signing_error() -> None:
    chance, refused = random.Random(1), 0
    for _ in range(500):
        name = chance.choice(["p256.sec1.pem", "p256.sec1-encrypted.pem"])
        pem = bytearray((KEYS / name).read_bytes())
        pem[chance.randrange(len(pem))] = chance.randrange(256)
        try:
            parse_key(bytes(pem), PASSPHRASE)
        except SigningError:
            refused += 1
    assert refused > 100
