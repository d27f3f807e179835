import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from genscore.settings import Settings
from tests.support.programs import program
from tests.support.s3 import BUCKET, S3
from tests.support.service import free_port

COMPOSE_FILE = Path(__file__).resolve().parents[2] / "docker-compose.yml"
SECRETS = {"GENSCORE_TOKENS": "a-token-0123456789", "POSTGRES_PASSWORD": "one"}


def configure(secrets, *flags):
    command = [
        program("docker-compose"),
        "-f",
        COMPOSE_FILE,
        "--env-file",
        "/dev/null",
        *flags,
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, env=secrets, capture_output=True, text=True)


def services_of(*flags):
    return json.loads(configure(SECRETS, *flags).stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = configure({name: value for name, value in SECRETS.items() if name != missing})
    assert (result.returncode != 0, missing in result.stderr) == (True, True)


def test_only_the_api_is_published_and_every_variable_is_a_setting():
    services = services_of("--profile", "gpu")
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    names = {
        name for service in services.values() for name in service.get("environment", {}) if name.startswith("GENSCORE_")
    }
    assert names <= {f"GENSCORE_{name.upper()}" for name in Settings.model_fields}


def test_every_process_stores_in_one_folder_and_the_gpu_worker_is_only_a_profile():
    services = services_of("--profile", "gpu")
    for name in ("api", "worker", "gpu-worker"):
        volume = services[name]["volumes"][0]
        assert (volume["source"], f"file://{volume['target']}") == (
            "store",
            services[name]["environment"]["GENSCORE_STORAGE_URL"],
        )
    assert services["gpu-worker"]["environment"]["GENSCORE_DEVICE"] == services["gpu-worker"]["build"]["args"]["DEVICE"]
    assert "gpu-worker" not in services_of()


def test_every_worker_is_told_which_guards_it_may_go_without():
    configured = configure(SECRETS | {"GENSCORE_WITHOUT_GUARDS": "memory"}, "--profile", "gpu")
    services = json.loads(configured.stdout)["services"]
    assert {services[name]["environment"]["GENSCORE_WITHOUT_GUARDS"] for name in ("worker", "gpu-worker")} == {"memory"}


def test_the_api_alone_gets_a_copy_of_the_signing_key_that_its_user_can_read(tmp_path):
    key = tmp_path / "mine.pem"
    key.write_text("the key")
    stack = json.loads(configure(SECRETS | {"GENSCORE_SIGNING_KEY": str(key)}, "--profile", "gpu").stdout)
    services = stack["services"]
    api, copier = services["api"], services["signing-key"]
    install, owner, mode, source, copy = copier["entrypoint"]
    (user,) = re.findall(r"^USER (\d+)$", COMPOSE_FILE.with_name("Dockerfile").read_text(), re.MULTILINE)
    assert (owner, copy) == (f"--owner={user}", api["environment"]["GENSCORE_SIGNING_KEY"])
    (secret,) = copier["secrets"]
    assert (stack["secrets"][secret["source"]]["file"], secret["target"]) == (str(key), source)
    assert api["depends_on"].keys() == {"postgres", "store", "signing-key"}
    mounts = {
        name: volume["target"]
        for name, service in services.items()
        for volume in service["volumes"]
        if volume["source"] == "keys"
    }
    assert mounts == dict.fromkeys(["api", "signing-key"], str(Path(copy).parent))
    assert "GENSCORE_SIGNING_KEY" not in services["worker"]["environment"]

    made = tmp_path / "copy.pem"
    subprocess.run([install, mode, key, made], check=True)
    assert (made.read_text(), made.stat().st_mode & 0o777) == ("the key", 0o400)


def test_without_a_signing_key_the_api_gets_none_and_an_earlier_copy_is_emptied(tmp_path):
    stack = json.loads(configure(SECRETS).stdout)
    assert stack["services"]["api"]["environment"]["GENSCORE_SIGNING_KEY"] == ""
    install, _, mode, _, _ = stack["services"]["signing-key"]["entrypoint"]
    earlier = tmp_path / "copy.pem"
    earlier.write_text("the key")
    earlier.chmod(0o400)
    subprocess.run([install, mode, stack["secrets"]["signing-key"]["file"], earlier], check=True)
    assert earlier.read_text() == ""


def port_with_grpc():
    """SeaweedFS takes the port 10,000 above as well, which is the one most likely to be in use."""
    return free_port() - 10_000


def import_seaweedfs(old, store, weed=None):
    """Run the script as Compose does, but on free ports."""
    ports = {"MASTER_PORT": str(port_with_grpc()), "FILER_PORT": str(port_with_grpc())}
    flags = [f"-volume.port={free_port()}", f"-volume.port.grpc={free_port()}", "-filer.localSocket=filer.sock"]
    path = f"{Path(weed or program('weed')).parent}{os.pathsep}{os.environ['PATH']}"
    script = COMPOSE_FILE.parent / "docker" / "import-seaweedfs.sh"
    variables = {"PATH": path, "STORE_OWNER": str(os.getuid()), **ports}
    subprocess.run(["sh", script, old, store, *flags], env=variables, check=True)


def test_the_files_of_the_first_releases_store_are_copied_once(tmp_path):
    old, store = tmp_path / "old", tmp_path / "store"
    for folder in (old, store):
        folder.mkdir()
    import_seaweedfs(old, store)
    assert list(store.iterdir()) == []
    blobs = {f"files/{'a' * 64}": os.urandom(20_000_000), f"files/{'b' * 64}": b"", f"outputs/{'c' * 32}": b"rows"}
    with S3(old) as s3:
        for key, content in blobs.items():
            s3.client(f"s3://{BUCKET}").put(key, content, use_multipart=False)
    loses_a_line = tmp_path / "weed"
    real = program("weed")
    loses_a_line.write_text(f'#!/bin/sh\n[ "$1" = shell ] || exec "{real}" "$@"\n"{real}" "$@" | grep -v bbbbbbbb\n')
    loses_a_line.chmod(0o755)
    with pytest.raises(subprocess.CalledProcessError):
        import_seaweedfs(old, store, loses_a_line)
    assert not (store / "imported").exists()
    import_seaweedfs(old, store)
    assert {str(path.relative_to(store)): path.read_bytes() for path in store.glob("*/*")} == blobs
    (store / "outputs" / ("c" * 32)).unlink()
    import_seaweedfs(old, store)
    assert list((store / "outputs").iterdir()) == []


def test_every_setting_reaches_the_service_unless_the_stack_fixes_it():
    fixed = {"data_dir", "database_url", "storage_url", "cache_mb", "device", "drain_seconds", "signing_key"}
    given = {f"GENSCORE_{name.upper()}": "77" for name in Settings.model_fields.keys() - fixed}
    services = json.loads(configure(SECRETS | given).stdout)["services"]
    api, worker = (set(services[name]["environment"].items()) for name in ("api", "worker"))
    assert set(given.items()) - api - worker == set()
    assert {("GENSCORE_MAX_UPLOAD_MB", "77"), ("GENSCORE_MAX_QUEUED", "77")} <= api
