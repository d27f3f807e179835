import json
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from genscore.files import File
from genscore.policies.signing import signed
from genscore.policies.subjects import difference
from genscore.policies.verifying import Demands, NotVerifiedError, verified
from genscore_schemas.attestation import Attestation, Resource
from tests.support.service import digest_of

KEY = ec.derive_private_key(2024, ec.SECP256R1())
FRAUD = Demands("fraud")


def attestation(result="PASSED", entry="policy", time=datetime(2026, 1, 1, tzinfo=UTC), **others):
    circumstances = {"project": "risk", "name": "fraud", "version": 1, "evaluation": "0" * 32}
    circumstances |= {"time": time.isoformat(), "confidence": 0.95, "options": {}}
    policy = {"name": entry, "digest": {"sha256": "1" * 64}, "annotations": circumstances}
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "model.onnx", "digest": {"sha256": "2" * 64}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {"result": result, "configuration": [policy], "passedTests": ["max_error"]},
    }
    return signed(json.dumps(statement | others).encode(), KEY)


def check(bundle, demands=FRAUD):
    return verified(bundle, [KEY.public_key()], demands)


def with_part_changed(part, change):
    bundle = attestation().model_dump()
    holder = bundle["dsseEnvelope"] if part == "payload" else bundle["dsseEnvelope"]["signatures"][0]
    changed = change(holder[part])
    assume(changed != holder[part])
    holder[part] = changed
    return Attestation.model_validate(bundle)


def test_the_unaltered_attestation_verifies():
    assert check(attestation()).policy_digest == f"sha256:{'1' * 64}"


@pytest.mark.parametrize("part", ["payload", "sig"])
@settings(max_examples=300)
@given(place=st.integers(-1000, 1000), bits=st.integers(1, 255))
def test_any_altered_byte_fails(part, place, bits):
    def flip(text):
        content = bytearray(b64decode(text))
        content[place % len(content)] ^= bits
        return b64encode(content).decode()

    with pytest.raises(NotVerifiedError, match="signature does not match"):
        check(with_part_changed(part, flip))


@pytest.mark.parametrize("part", ["payload", "sig"])
@settings(max_examples=300)
@given(
    place=st.integers(-1000, 1000),
    dropped=st.integers(0, 1),
    added=st.text(st.characters(max_codepoint=255), max_size=1),
)
def test_any_character_of_the_base64_that_is_changed_added_or_dropped_fails(part, place, dropped, added):
    def edit(text):
        start = place % len(text)
        return text[:start] + added + text[start + dropped :]

    with pytest.raises(NotVerifiedError):
        check(with_part_changed(part, edit))


def test_a_bundle_without_a_signature_fails():
    bundle = attestation().model_dump()
    bundle["dsseEnvelope"]["signatures"] = []
    with pytest.raises(NotVerifiedError, match="signature does not match"):
        check(Attestation.model_validate(bundle))


@pytest.mark.parametrize(
    "changes",
    [{"result": "FAILED"}, {"entry": "holdout"}, {"subject": []}, {"predicateType": "https://slsa.dev/provenance/v1"}],
    ids=str,
)
def test_nothing_else_that_the_key_has_signed_is_a_pass(changes):
    with pytest.raises(NotVerifiedError, match="What is signed"):
        check(attestation(**changes), Demands("fraud", allow_waived=True))


def test_another_policys_pass_fails():
    with pytest.raises(NotVerifiedError, match="of the policy 'fraud', and not 'ads'"):
        check(attestation(), Demands("ads"))


def test_the_age_is_counted_in_days():
    bundle = attestation(time=datetime.now(UTC) - timedelta(hours=60))
    assert check(bundle, Demands("fraud", max_age_days=2.6)).circumstances.name == "fraud"
    for limit in (2.4, float("nan")):
        with pytest.raises(NotVerifiedError, match=r"2\.5 days old"):
            check(bundle, Demands("fraud", max_age_days=limit))


@pytest.mark.parametrize(
    ("judged", "found", "words"),
    [
        ({"upload": b"G", "w": b"1"}, {"model.onnx": b"G", "w": b"1"}, None),
        ({"m": b"G", "w": b"1"}, {"m": b"G", "weights/w": b"1"}, None),
        ({"m": b"G", "onnx\\config.json": b"1"}, {"m": b"G", "config.json": b"1"}, None),
        ({"m": b"G", "m.data": b""}, {"m": b"G"}, None),
        ({"m": b"G", "a/w": b"1", "b/w": b"2"}, {"m": b"G", "b/w": b"2", "a/w": b"1"}, None),
        ({"m": b"G", "a/w": b"1", "b/w": b"2"}, {"m": b"G", "a/w": b"2", "b/w": b"1"}, "'a/w' is not the file"),
        ({"m": b"G", "w": b"1"}, {"w": b"1", "m": b"G"}, "'w' is not the file"),
        ({"m": b"G", "w": b"1"}, {"m": b"G", "a/w": b"1", "b/w": b"1"}, "has the file 'b/w'"),
        ({"m": b"G", "w": b"1"}, {"m": b"G"}, "lacks 'w'"),
    ],
)
def test_files_are_matched_to_subjects(judged, found, words):
    subjects = [Resource(name=name, digest={"sha256": digest_of(content)[7:]}) for name, content in judged.items()]
    files = [File(name=name, digest=digest_of(content), bytes=len(content)) for name, content in found.items()]
    different = difference(subjects, files)
    assert words in different if words else different is None
