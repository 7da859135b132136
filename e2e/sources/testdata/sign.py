"""sign.py KEY SOURCE TOPIC VALUE prints a record's signature, one header to a line."""

import sys

from weir_source import Signer, load_key

key_file, source, topic, value = sys.argv[1:]
signer = Signer(source, load_key(key_file))
for name, header in signer.sign(topic, None, value.encode()):
    print(name, (header or b"").hex())
