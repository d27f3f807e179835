"""The private key: where it comes from, what is refused as one, and who never sees it."""

import os
import re
import subprocess
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_pem_public_key,
)

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.settings import Settings
from genscore.storage.signing_key import open_signing_key
from tests.sandbox.calling import call
from tests.support.programs import program
from tests.support.samples import sign_of, table
from tests.support.service import COMMAND, Service, Worker, environment, free_port, refusal

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "deployment.md"
KEY = ec.generate_private_key(ec.SECP256R1())


def private(key, encoding=Encoding.PEM, password=None):
    encryption = BestAvailableEncryption(password) if password else NoEncryption()
    return key.private_bytes(encoding, PrivateFormat.PKCS8, encryption)


def public(key):
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def public_key_of(service):
    return service.http.get("/v1/signing-key").raise_for_status().content


def last_words(folder, **settings):
    """Of a service that refuses to start."""
    command = [COMMAND, "serve", "--port", str(free_port())]
    ended = subprocess.run(command, env=environment(folder, **settings), capture_output=True, text=True, timeout=60)
    assert ended.returncode != 0
    return ended.stdout + ended.stderr


def put_policy(service):
    return service.http.put("/v1/policies/signed", files={"holdout": table(500)}, data={"max_error": 0.1})


def attestation_of_a_pass(service):
    """Its route."""
    put_policy(service).raise_for_status()
    evaluation = service.post("/v1/policies/signed/gate", model=sign_of(0)).raise_for_status().json()
    return f"/v1/evaluations/{evaluation['id']}/attestation"


def test_a_key_is_made_once_for_its_owner_and_no_log_or_route_shows_it(tmp_path):
    with Service(tmp_path) as service:
        path = service.data / "signing-key.pem"
        pem = path.read_text()
        assert path.stat().st_mode & 0o777 == 0o600
        assert public_key_of(service) == public(load_pem_private_key(pem.encode(), None))
        route = attestation_of_a_pass(service)
        bundle = service.http.get(route).raise_for_status().json()
        service.kill()
        service.start()
        assert (path.read_text(), service.http.get(route).json()) == (pem, bundle)

        paths = service.http.get("/openapi.json").json()["paths"]
        values = {"id": route.split("/")[3], "name": "signed", "digest": "signing-key.pem"}
        routes = [re.sub(r"{(\w+)}", lambda name: values.get(name[1], "x"), each) for each in paths]
        answers = [service.http.get(each).text for each in [*routes, "/", "/metrics", "/signing-key.pem"]]
    said = "".join([*answers, (tmp_path / "log").read_text()])
    assert "PUBLIC KEY" in said
    secret_line = pem.splitlines()[1]  # the later ones hold the public half
    assert not [text for text in ("PRIVATE KEY", secret_line[-16:]) if text in said]


def test_those_that_start_together_get_one_key(tmp_path):
    """Each opens the folder for itself, so threads meet the lock as processes do."""
    together = threading.Barrier(8)

    def start(folder):
        settings = Settings(data_dir=folder)
        together.wait()
        return public(open_signing_key(settings))

    with ThreadPoolExecutor(8) as starters:
        for trial in range(20):
            folder = tmp_path / str(trial)
            folder.mkdir()
            keys = set(starters.map(start, [folder] * 8))
            (file,) = folder.iterdir()
            assert keys == {public(load_pem_private_key(file.read_bytes(), None))}


def test_two_services_that_start_together_on_one_folder_give_one_key(tmp_path):
    first, second = (Service(tmp_path / name, data_dir=tmp_path / "data", slots=0) for name in ("first", "second"))
    with ExitStack() as running, ThreadPoolExecutor() as starters:
        list(starters.map(running.enter_context, [first, second]))
        assert public_key_of(first) == public_key_of(second)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot be read: No such file"),
        (b"", "not a private key in PEM"),
        (private(KEY)[:100], "not a private key in PEM"),
        (private(KEY, Encoding.DER), "not a private key in PEM"),
        (public(KEY), "not a private key in PEM"),
        (private(KEY, password=b"sesame"), "without a password"),
        (private(rsa.generate_private_key(65537, 2048)), "not an ECDSA key on the curve P-256"),
        (private(ec.generate_private_key(ec.SECP384R1())), "not an ECDSA key on the curve P-256"),
        (private(ed25519.Ed25519PrivateKey.generate()), "not an ECDSA key on the curve P-256"),
    ],
    ids=["missing", "empty", "cut short", "DER", "public", "encrypted", "RSA", "P-384", "Ed25519"],
)
def test_what_is_no_key_is_refused_and_never_replaced(tmp_path, content, words):
    given = tmp_path / "given.pem"
    if content is not None:
        given.write_bytes(content)
    with pytest.raises(GenscoreError, match=f"^GENSCORE_SIGNING_KEY .*{words}.*openssl genpkey"):
        open_signing_key(Settings(data_dir=tmp_path, signing_key=given))
    (tmp_path / "signing-key.pem").symlink_to(given)
    with pytest.raises(GenscoreError, match=f"^The signing key {tmp_path}/signing-key.pem .*{words}.*from a backup"):
        open_signing_key(Settings(data_dir=tmp_path))


@pytest.mark.parametrize("mistake", ["a folder", "the key itself", "an encrypted key"])
def test_a_bad_key_stops_the_service_at_its_start(tmp_path, mistake):
    encrypted = tmp_path / "encrypted.pem"
    encrypted.write_bytes(private(KEY, password=b"sesame"))
    value = {"a folder": tmp_path, "the key itself": private(KEY).decode(), "an encrypted key": encrypted}[mistake]
    said = last_words(tmp_path, signing_key=value)
    assert "GENSCORE_SIGNING_KEY" in said
    assert not [text for text in ("Traceback", *private(KEY).decode().splitlines()) if text in said]


def test_a_cluster_without_a_key_refuses_a_policy_and_its_workers_never_need_one(postgres, tmp_path):
    shared = {"database_url": postgres.new_database(), "storage_url": (tmp_path / "store").as_uri()}
    with Service(tmp_path / "api", slots=0, **shared) as api, Worker(tmp_path / "worker", slots=1, **shared):
        assert "genscore_signing_key" in refusal(put_policy(api), "invalid_request")
        assert list(tmp_path.rglob("*.pem")) == []
        key = tmp_path / "key.pem"
        key.write_bytes(private(KEY))
        api.kill()
        api.environment["GENSCORE_SIGNING_KEY"] = str(key)
        api.start()
        assert (api.http.get(attestation_of_a_pass(api)).status_code, public_key_of(api)) == (200, public(KEY))


def test_a_key_that_is_made_as_the_manual_says_signs_the_old_statements_too(tmp_path):
    openssl = program("openssl")
    (commands,) = [each for each in re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL) if "genpkey" in each]
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, check=True)
    with Service(tmp_path) as service:
        route = attestation_of_a_pass(service)
        before = service.http.get(route).json()["dsseEnvelope"]
        service.kill()
        (tmp_path / "signing-key.pem").replace(service.data / "signing-key.pem")
        service.start()
        after = service.http.get(route).json()["dsseEnvelope"]
    assert after["payload"] == before["payload"]
    pem = subprocess.check_output([openssl, "pkey", "-in", service.data / "signing-key.pem", "-pubout"])
    statement = b64decode(after["payload"])
    covered = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(statement), statement)
    load_pem_public_key(pem).verify(b64decode(after["signatures"][0]["sig"]), covered, ec.ECDSA(SHA256()))


@pytest.mark.skipif("landlock" not in sandbox.active_guards(), reason="this system has no landlock guard")
def test_a_child_cannot_read_the_key_beside_its_files(tmp_path):
    open_signing_key(Settings(data_dir=tmp_path))
    model = tmp_path / "model.onnx"
    model.write_bytes(sign_of(0))
    tried = [call("attempt", ["read", str(path)], readable=[model]) for path in (model, tmp_path / "signing-key.pem")]
    assert tried == ["allowed", "EACCES"]


def test_a_key_in_a_folder_that_a_child_may_read_is_refused(tmp_path):
    library = tmp_path / "lib"
    library.mkdir()
    (library / "key.pem").write_bytes(private(KEY))
    (tmp_path / "link.pem").symlink_to(library / "key.pem")
    path = os.pathsep.join(filter(None, [str(library), os.environ.get("LD_LIBRARY_PATH")]))
    assert "among the program's libraries" in last_words(
        tmp_path, signing_key=tmp_path / "link.pem", LD_LIBRARY_PATH=path
    )
