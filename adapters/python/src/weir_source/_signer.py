import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable

from weir_source._errors import SigningError
from weir_source._format import LABEL, OP, RUN, SESSION, Header, Session, leaf, reserved
from weir_source._key import SourceKey

_SESSION_MS = 3_600_000
# Fewer than the gaps that a gateway allows in one session's numbers, so that neither
# a slow partition nor a spread over replicas can fill its window.
_SESSION_RECORDS = 50_000
_MAX_NAME = 255


class Signer:
    """Signs records for one source. Threads and producers may share it."""

    def __init__(
        self, source: str, key: SourceKey, *, clock: Callable[[], float] = time.time
    ) -> None:
        if not 0 < len(source.encode()) <= _MAX_NAME:
            raise SigningError("the source must be the name of a user of the gateway")
        self._source, self._key, self._clock = source, key, clock
        self._lock = threading.Lock()
        self._begin(self._now())

    def sign(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        headers: Iterable[Header] = (),
    ) -> list[Header]:
        """Returns the headers with which to send exactly this key and value, once.

        They are the given ones, less those of Weir's that are not a source's to set,
        and then the signature. The client may retry; to send the record anew, sign it
        anew, or the gateway takes it for the same one.
        """
        if not 0 < len(topic.encode()) <= _MAX_NAME:
            raise SigningError(f"{topic!r:.80} is not the name of a topic")
        kept = [h for h in headers if h[0] in (OP, LABEL) or not reserved(h[0])]
        seed = os.urandom(32)
        root = leaf(seed, key, value, kept)
        session, signed, number = self._number(topic)
        run = session.run(topic, signed, number, seed, root)
        return [*kept, (SESSION, session.header), (RUN, run)]

    def _number(self, topic: str) -> tuple[Session, int, int]:
        with self._lock:
            now = self._now()
            if (
                not 0 <= now - self._began <= _SESSION_MS
                or self._left == 0
                # A forked child would repeat its parent's numbers, and the gateway
                # would take its records for retries.
                or self._process != os.getpid()
            ):
                self._begin(now)
            number = self._next[topic]
            self._next[topic] += 1
            self._left -= 1
            return self._session, now, number

    def _begin(self, now: int) -> None:
        session_id, seed = os.urandom(16), os.urandom(32)
        self._session = Session(
            self._source, self._key, session_id, seed, now, now + _SESSION_MS
        )
        self._began, self._left, self._process = now, _SESSION_RECORDS, os.getpid()
        self._next: Counter[str] = Counter()

    def _now(self) -> int:
        return int(self._clock() * 1000)
