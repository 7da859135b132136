import hashlib

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from weir_source._errors import SigningError

_MIN_RSA_BITS, _MAX_RSA_BITS = 2048, 8192
_CURVES = ("secp256r1", "secp384r1", "secp521r1")
_HINT = '\nhint: "openssl genpkey -algorithm ed25519 -out FILE" makes one that will do'


def wrong_type(name: str) -> SigningError:
    return SigningError(
        f"the key's type is {name}, and must be RSA, "
        f"ECDSA on P-256, P-384 or P-521, or Ed25519{_HINT}"
    )


class SourceKey:
    """A source's long-term private key. It prints as its fingerprint."""

    def __init__(self, private: PrivateKeyTypes) -> None:
        if isinstance(private, rsa.RSAPrivateKey):
            if not _MIN_RSA_BITS <= private.key_size <= _MAX_RSA_BITS:
                raise SigningError(
                    f"the RSA key has {private.key_size} bits, and must have "
                    f"from {_MIN_RSA_BITS} to {_MAX_RSA_BITS}{_HINT}"
                )
        elif isinstance(private, ec.EllipticCurvePrivateKey):
            if private.curve.name not in _CURVES:
                raise wrong_type(f"ECDSA on {private.curve.name}")
        elif not isinstance(private, ed25519.Ed25519PrivateKey):
            raise wrong_type(type(private).__name__.removesuffix("PrivateKey"))
        self._private = private
        der = private.public_key().public_bytes(
            Encoding.DER, PublicFormat.SubjectPublicKeyInfo
        )
        self._fingerprint = hashlib.sha256(der).hexdigest()

    @property
    def fingerprint(self) -> str:
        """The key's name in "weir user keys"."""
        return self._fingerprint

    def sign(self, message: bytes) -> bytes:
        """Signs by the usual scheme for the key's type."""
        sha256 = hashes.SHA256()
        if isinstance(self._private, rsa.RSAPrivateKey):
            pss = padding.PSS(padding.MGF1(sha256), sha256.digest_size)
            return self._private.sign(message, pss, sha256)
        if isinstance(self._private, ec.EllipticCurvePrivateKey):
            return self._private.sign(message, ec.ECDSA(sha256))
        return self._private.sign(message)

    def __repr__(self) -> str:
        return f"<source key {self.fingerprint}>"
