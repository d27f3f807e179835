"""Open a signed verdict, and hold it to what a deployment demands."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from pydantic import ValidationError

from genscore.errors import quoted
from genscore.policies.signing import dsse_encoding
from genscore.wording import number
from genscore_schemas.attestation import Attestation, Circumstances, Statement


class NotVerifiedError(Exception):
    """Its message is the reason."""


@dataclass(frozen=True)
class Demands:
    policy: str
    project: str | None = None
    policy_digest: str | None = None
    max_age_days: float | None = None
    allow_waived: bool = False


@dataclass(frozen=True)
class SignedVerdict:
    statement: Statement
    policy_digest: str
    circumstances: Circumstances


def read_key(path: Path) -> ec.EllipticCurvePublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        key = load_pem_public_key(_read(path, "key"))
        if isinstance(key, ec.EllipticCurvePublicKey):
            return key
    raise NotVerifiedError(f"{quoted(path)} is not an ECDSA public key in PEM, as `genscore policy key` prints one.")


def read_attestation(path: Path) -> Attestation:
    content = _read(path, "attestation")
    if not content.strip():
        raise NotVerifiedError(f"The attestation {quoted(path)} is empty.")
    try:
        return Attestation.model_validate_json(content)
    except ValidationError as error:
        fault = _fault(error)
        raise NotVerifiedError(f"The attestation {quoted(path)} is damaged, or no Sigstore bundle: {fault}.") from None


def verified(attestation: Attestation, keys: Sequence[ec.EllipticCurvePublicKey], demands: Demands) -> SignedVerdict:
    """What one of the keys has signed, if it meets the demands. The caller must still compare the model's files."""
    envelope = attestation.dsse_envelope
    payload = _decoded(envelope.payload, "payload")
    signatures = [_decoded(signature.sig, "signature") for signature in envelope.signatures]
    if not any(_has_signed(key, signature, payload) for key in keys for signature in signatures):
        raise NotVerifiedError("The signature does not match: the attestation was altered, or another key signed it.")
    verdict = _verdict_in(payload)
    _check_policy(verdict, demands)
    _check_result(verdict, demands)
    return verdict


def _read(path: Path, role: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise NotVerifiedError(f"The {role} {quoted(path)} cannot be read: {error.strerror}.") from None


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")


def _decoded(text: str, part: str) -> bytes:
    """The decoder skips stray characters and spare bits, so what it gives must encode to the same text."""
    with suppress(ValueError):
        content = b64decode(text)
        if b64encode(content).decode() == text:
            return content
    raise NotVerifiedError(f"The attestation is damaged: its {part} is not Base64.")


def _has_signed(key: ec.EllipticCurvePublicKey, signature: bytes, payload: bytes) -> bool:
    try:
        key.verify(signature, dsse_encoding(payload), ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        return False
    return True


def _verdict_in(payload: bytes) -> SignedVerdict:
    """The key may have signed other things too."""
    try:
        statement = Statement.model_validate_json(payload)
    except ValidationError as error:
        raise NotVerifiedError(f"What is signed is neither a pass nor a waiver: {_fault(error)}.") from None
    for entry in statement.predicate.configuration:
        if entry.name == "policy" and entry.annotations:
            return SignedVerdict(statement, f"sha256:{entry.digest.sha256}", entry.annotations)
    raise NotVerifiedError("What is signed names no policy.")


def _check_policy(verdict: SignedVerdict, demands: Demands) -> None:
    said = verdict.circumstances
    if said.name != demands.policy:
        raise NotVerifiedError(f"The verdict is of the policy {quoted(said.name)}, and not {quoted(demands.policy)}.")
    if demands.project not in (None, said.project):
        raise NotVerifiedError(
            f"The verdict is of the project {quoted(said.project)}, and not {quoted(demands.project)}."
        )
    if demands.policy_digest not in (None, verdict.policy_digest):
        raise NotVerifiedError(
            f"The verdict is of the policy's version {said.version}, "
            f"whose digest is {verdict.policy_digest}, and not {demands.policy_digest}."
        )


def _check_result(verdict: SignedVerdict, demands: Demands) -> None:
    if verdict.statement.predicate.result != "PASSED" and not demands.allow_waived:
        raise NotVerifiedError("The model did not pass: an admin waived its gate. --allow-waived accepts that.")
    days = (datetime.now(UTC) - verdict.circumstances.time) / timedelta(days=1)
    if demands.max_age_days is not None and not days <= demands.max_age_days:  # a limit of NaN lets nothing through
        raise NotVerifiedError(
            f"The verdict is {number(days)} days old, and --max-age-days is {demands.max_age_days:g}."
        )
