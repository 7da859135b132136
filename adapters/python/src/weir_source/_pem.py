import base64
import codecs
import json
import os
import re
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from weir_source._errors import SigningError
from weir_source._key import SourceKey, wrong_type

_MAX_SIZE = 1 << 20
_MAX_SCRYPT_COST = 1 << 20  # N * r * p, at the strongest that cosign writes
_BEGIN = re.compile(r"^-----BEGIN ([A-Z0-9 ]{0,30}PRIVATE KEY)-----$", re.MULTILINE)
_COSIGN = ("ENCRYPTED SIGSTORE PRIVATE KEY", "ENCRYPTED COSIGN PRIVATE KEY")
# The algorithm of a key that cryptography would load as plain RSA, under another
# fingerprint than openssl gives it.
_RSA_PSS = bytes.fromhex("06092a864886f70d01010a")


def load_key(path: str | os.PathLike[str], passphrase: str = "") -> SourceKey:
    """Reads a private key from a PEM file, as openssl or cosign writes it."""
    with Path(path).open("rb") as file:
        pem = file.read(_MAX_SIZE + 1)
    try:
        return parse_key(pem, passphrase)
    except SigningError as error:
        raise SigningError(f"{os.fspath(path)}: {error}") from error.__cause__


def parse_key(pem: bytes | str, passphrase: str = "") -> SourceKey:
    """Is load_key for a key that is in memory."""
    kind, lines = _find_key(pem)
    if kind == "OPENSSH PRIVATE KEY":
        raise wrong_type("OpenSSH")
    try:
        if kind in _COSIGN:
            return SourceKey(_open_cosign(lines, passphrase))
        return SourceKey(_open_openssl(kind, lines, passphrase))
    except SigningError:
        raise
    except (ValueError, KeyError, TypeError, UnsupportedAlgorithm) as error:
        raise SigningError(f"cannot read the private key: {error}") from error


def _find_key(pem: bytes | str) -> tuple[str, list[str]]:
    if len(pem) > _MAX_SIZE:
        raise SigningError(f"the file is larger than the limit of {_MAX_SIZE} bytes")
    if isinstance(pem, bytes):
        wide = pem.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        pem = pem.decode("utf-16" if wide else "utf-8", errors="replace")
    text = "\n".join(line.strip(" \t\ufeff") for line in pem.splitlines())
    found = list(_BEGIN.finditer(text))
    if not found:
        raise SigningError(
            "the file holds no private key in PEM\n"
            "hint: a signer needs the private half, and the gateway the public one"
        )
    if len(found) > 1:
        raise SigningError(
            f"the file holds {len(found)} private keys\n"
            "hint: keep only the one that is to sign"
        )
    kind = found[0][1]
    body, ended, _ = text[found[0].end() :].partition(f"-----END {kind}-----")
    if not ended:
        raise SigningError("the private key is cut short: it has no END line")
    return kind, [line for line in body.split("\n") if line]


def _open_openssl(kind: str, lines: list[str], passphrase: str) -> PrivateKeyTypes:
    fields = [line for line in lines if ":" in line]
    body = [line for line in lines if ":" not in line]
    encrypted = kind.startswith("ENCRYPTED") or bool(fields)
    if encrypted and not passphrase:
        raise _bad_passphrase(passphrase)
    if _RSA_PSS in base64.b64decode("".join(body))[:32]:
        raise wrong_type("RSA-PSS (an RSA key with its padding fixed)")
    inside = [*fields, "", *body] if fields else body
    block = "\n".join([f"-----BEGIN {kind}-----", *inside, f"-----END {kind}-----"])
    try:
        return serialization.load_pem_private_key(
            block.encode(), passphrase.encode() if encrypted else None
        )
    except ValueError as error:
        if encrypted:
            raise _bad_passphrase(passphrase) from error
        raise


def _open_cosign(lines: list[str], passphrase: str) -> PrivateKeyTypes:
    try:
        from nacl.exceptions import CryptoError
        from nacl.secret import SecretBox
    except ImportError as error:
        raise SigningError(
            'the key is cosign\'s\nhint: install "weir-source[cosign]" to read it'
        ) from error
    sealed = json.loads(base64.b64decode("".join(lines)))
    kdf, cipher = sealed["kdf"], sealed["cipher"]
    n, r, p = (int(kdf["params"][name]) for name in "Nrp")
    known = (kdf["name"], cipher["name"]) == ("scrypt", "nacl/secretbox")
    if not known or min(n, r, p) < 1 or n * r * p > _MAX_SCRYPT_COST:
        raise SigningError("the key is encrypted in a way that cosign does not use")
    salt, nonce = base64.b64decode(kdf["salt"]), base64.b64decode(cipher["nonce"])
    box = SecretBox(Scrypt(salt, 32, n, r, p).derive(passphrase.encode()))
    try:
        der = box.decrypt(base64.b64decode(sealed["ciphertext"]), nonce)
    except CryptoError as error:
        raise _bad_passphrase(passphrase) from error
    return serialization.load_der_private_key(der, None)


def _bad_passphrase(passphrase: str) -> SigningError:
    cause = "the passphrase is wrong" if passphrase else "no passphrase was given"
    return SigningError(f"the key is encrypted, and {cause}")
