"""Signs what a Kafka producer publishes, so that a Weir gateway accepts it.

    signer = Signer("exchange", load_key("exchange.pem"))

Give the signer to a producer from weir_source.confluent or weir_source.kafka_python.
With any other client, send the headers that Signer.sign returns.
"""

from weir_source._errors import SigningError
from weir_source._key import SourceKey
from weir_source._pem import load_key, parse_key
from weir_source._signer import Signer

__all__ = ["Signer", "SigningError", "SourceKey", "load_key", "parse_key"]
