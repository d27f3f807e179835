"""A signed verdict: an in-toto statement of a test's result, in a DSSE envelope, in a Sigstore bundle."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from genscore_schemas.base import Schema
from genscore_schemas.policy import Overruling


class _CamelCase(Schema):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


class Sha256(Schema):
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class Circumstances(Schema):
    """Under which policy, and how, the model was judged."""

    project: str
    name: str
    version: int
    evaluation: str
    time: datetime
    """When the evaluation ended."""
    confidence: float
    options: dict[str, Any]
    """Those that fed and read the model. Production must do as they say."""
    waiver: Overruling | None = None


class Resource(Schema):
    """A file, or the policy."""

    name: str
    digest: Sha256
    annotations: Circumstances | None = None


class Predicate(_CamelCase):
    result: Literal["PASSED", "WARNED"]
    """A waiver's is `WARNED`."""
    configuration: list[Resource]
    passed_tests: list[str]
    warned_tests: list[str] | None = None


class Statement(_CamelCase):
    type: Literal["https://in-toto.io/Statement/v1"] = Field("https://in-toto.io/Statement/v1", alias="_type")
    subject: list[Resource] = Field(min_length=1)
    """Each of the model's files. The graph is first."""
    predicate_type: Literal["https://in-toto.io/attestation/test-result/v0.1"] = (
        "https://in-toto.io/attestation/test-result/v0.1"
    )
    predicate: Predicate


class Signature(Schema):
    keyid: str = ""
    sig: str
    """Base64 of an ECDSA P-256 signature, with SHA-256, over DSSE's encoding of the payload."""


class Envelope(_CamelCase):
    payload_type: Literal["application/vnd.in-toto+json"] = "application/vnd.in-toto+json"
    payload: str
    """Base64 of the statement."""
    signatures: list[Signature]


class KeyHint(Schema):
    hint: str
    """Base64 of the SHA-256 of the public key's DER."""


class VerificationMaterial(_CamelCase):
    public_key: KeyHint


class Attestation(_CamelCase):
    """A Sigstore bundle, which `genscore verify` and cosign check without a network."""

    media_type: Literal["application/vnd.dev.sigstore.bundle.v0.3+json"] = (
        "application/vnd.dev.sigstore.bundle.v0.3+json"
    )
    verification_material: VerificationMaterial
    dsse_envelope: Envelope
