"""Sign a statement, as a Sigstore bundle."""

import hashlib
from base64 import b64encode

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from genscore_schemas.attestation import Attestation, Envelope, KeyHint, Signature, VerificationMaterial


def signed(statement: bytes, key: ec.EllipticCurvePrivateKey) -> Attestation:
    """The same statement and key always give the same bundle."""
    algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
    signature = key.sign(dsse_encoding(statement), algorithm)
    der = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return Attestation(
        verification_material=VerificationMaterial(public_key=KeyHint(hint=_base64(hashlib.sha256(der).digest()))),
        dsse_envelope=Envelope(payload=_base64(statement), signatures=[Signature(sig=_base64(signature))]),
    )


def public_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def dsse_encoding(statement: bytes) -> bytes:
    """The bytes that a signature covers: DSSE's pre-authentication encoding."""
    kind = Envelope.model_fields["payload_type"].default.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(statement), statement)


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
