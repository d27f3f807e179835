"""The private key with which the service signs its verdicts."""

import fcntl
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from genscore.errors import GenscoreError
from genscore.sandbox.guards import runtime_files
from genscore.settings import Settings
from genscore.storage.uploads import sync

KEY_FILE = "signing-key.pem"
HOW_TO_MAKE_A_KEY = (
    "Set GENSCORE_SIGNING_KEY to the path of a key that "
    "`openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out signing-key.pem` made."
)


def open_signing_key(settings: Settings) -> ec.EllipticCurvePrivateKey | None:
    """None for a cluster without one: if each of its machines made a key, no one public key would verify them all."""
    if settings.signing_key:
        return _read(settings.signing_key.expanduser(), "GENSCORE_SIGNING_KEY", HOW_TO_MAKE_A_KEY)
    if settings.database_url:
        return None
    path = settings.data_dir / KEY_FILE
    _make_unless_there(path)
    return _read(path, f"The signing key {path}", "Restore it from a backup, or delete it to have a new key made.")


def _make_unless_there(path: Path) -> None:
    """Of processes that start together, the first makes it. A crash leaves a whole key or none."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if os.path.lexists(path):  # a link to a key that is missing must not become a new key
            return
        key = ec.generate_private_key(ec.SECP256R1())
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:  # which only its owner can read
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        sync(Path(file.name))
        Path(file.name).replace(path)
        os.fsync(folder)
    finally:
        os.close(folder)


def _read(path: Path, subject: str, remedy: str) -> ec.EllipticCurvePrivateKey:
    """A refusal does not repeat the setting, in case that holds the key itself."""

    def refusal(fault: str, hint: str = remedy) -> GenscoreError:
        return GenscoreError("invalid_request", f"{subject} {fault}.", hint)

    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise refusal(f"cannot be read: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise refusal("is not a private key in PEM without a password") from None
    if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1):
        raise refusal("is not an ECDSA key on the curve P-256")
    if any(path.resolve().is_relative_to(folder.resolve()) for folder in runtime_files()):
        raise refusal("lies among the program's libraries, which a job may read", "Move it to a folder of its own.")
    return key
