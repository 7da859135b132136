"""sign.py KEY SOURCE TOPIC VALUE...

Prints each record's signature, as lines of INDEX HEADER HEX.
"""

import sys

from weir_source import Signer, load_key

key_file, source, topic, *values = sys.argv[1:]
signer = Signer(source, load_key(key_file))
for index, value in enumerate(values):
    for name, header in signer.sign(topic, None, value.encode()):
        print(index, name, (header or b"").hex())
