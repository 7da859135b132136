import json
import os
from typing import Any

import pytest
from cryptography.exceptions import InvalidSignature
from vectors import (
    KEY_NAMES,
    SHARED,
    VECTORS,
    key_named,
    new_signer,
    record_of,
    signature_of,
    verify,
)

from weir_source import Signer, SigningError
from weir_source._format import Session, leaf

RECORDS = [record_of(v) for v in VECTORS["records"]]


def test_the_shared_vectors_are_what_python_signs() -> None:
    s = VECTORS["session"]
    session = Session(
        s["source"],
        key_named("ed25519"),
        bytes.fromhex(s["id"]),
        bytes.fromhex(s["run_key_seed"]),
        s["not_before"],
        s["not_after"],
    )
    assert session.header.hex() == s["header"]
    for v, r in zip(VECTORS["records"], RECORDS, strict=True):
        seed = bytes.fromhex(v["seed"])
        root = leaf(seed, r.key, r.value, r.headers)
        run = session.run(r.topic, v["signed"], v["number"], seed, root)
        assert run.hex() == v["run"], v["name"]


@pytest.mark.parametrize("vector", VECTORS["refused"], ids=lambda v: v["name"])
def test_a_record_that_says_two_things_is_refused(vector: dict[str, Any]) -> None:
    with pytest.raises(SigningError, match="one thing only"):
        new_signer().sign(*record_of(vector))


def check(sets: list[dict[str, Any]]) -> None:
    assert [s["key"] for s in sets] == KEY_NAMES
    for s in sets:
        session, runs = bytes.fromhex(s["session"]), list(map(bytes.fromhex, s["runs"]))
        verify(s["key"], session, runs, RECORDS)
        with pytest.raises(InvalidSignature):
            verify(s["key"], session, runs, RECORDS[::-1])


def test_each_type_of_key_signs() -> None:
    sets = []
    for name in KEY_NAMES:
        signer = Signer("exchange", key_named(name))
        signed = [signature_of(signer.sign(*r)) for r in RECORDS]
        runs = [run.hex() for _, run in signed]
        sets.append({"key": name, "session": signed[0][0].hex(), "runs": runs})
    check(sets)
    if os.environ.get("WEIR_WRITE_VECTORS") == "1":
        (SHARED / "signed-by-python.json").write_text(json.dumps(sets, indent=2) + "\n")


@pytest.mark.parametrize("language", ["go", "java", "python"])
def test_what_each_language_signed_verifies(language: str) -> None:
    check(json.loads((SHARED / f"signed-by-{language}.json").read_bytes()))
