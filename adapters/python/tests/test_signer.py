import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from vectors import Record, key_named, new_signer, signature_of, verify_sent

from weir_source import Signer, _signer


def place(signer: Signer, topic: str = "quotes") -> tuple[bytes, int]:
    """Signs a record, and returns its session's id and its number."""
    headers = signer.sign(topic, None, b"v")
    verify_sent(Record(topic, None, b"v", headers))
    _, run = signature_of(headers)
    return run[2:18], int.from_bytes(run[26:34], "big")


def test_each_topic_is_numbered_from_zero() -> None:
    signer = new_signer()
    assert [place(signer, topic)[1] for topic in "aaba"] == [0, 1, 0, 2]


def test_threads_share_no_number_even_across_sessions(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    monkeypatch.setattr(_signer, "_SESSION_RECORDS", 100)
    signer = new_signer()
    with ThreadPoolExecutor(8) as pool:
        places = set(pool.map(lambda _: place(signer), range(1000)))
    assert len(places) == 1000
    assert len({session for session, _ in places}) == 10


def test_a_session_ends_after_an_hour_or_when_the_clock_goes_back() -> None:
    now = 1_700_000_000.0
    signer = Signer("exchange", key_named("ed25519"), clock=lambda: now)
    numbers = []
    for step in (0, 3600, 1, 1, -60):
        now += step
        numbers.append(place(signer)[1])
    assert numbers == [0, 1, 0, 1, 0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_a_session_of_its_own() -> None:
    signer = new_signer()
    session, _ = place(signer)
    if (child := os.fork()) == 0:
        os._exit(int(place(signer)[0] == session))
    assert os.waitpid(child, 0)[1] == 0


def test_only_a_sources_own_headers_are_passed_on() -> None:
    own = [("trace", b"1"), ("weir-op", b"update"), ("weir-label", b"secret")]
    given = [("Weir-Source", b"someone"), *own, ("weir-run", b"old")]
    assert new_signer().sign("quotes", b"k", b"v", given)[:-2] == own
    assert len(given) == 5
