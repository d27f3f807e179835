import json
import subprocess
from pathlib import Path

import pytest

from genscore.settings import Settings
from tests.support.programs import program

COMPOSE_FILE = Path(__file__).resolve().parents[2] / "docker-compose.yml"
SECRETS = {"GENSCORE_TOKENS": "a-token-0123456789", "POSTGRES_PASSWORD": "one", "S3_SECRET_KEY": "two"}


def configure(secrets):
    command = [program("docker-compose"), "-f", COMPOSE_FILE, "--env-file", "/dev/null", "config", "--format", "json"]
    return subprocess.run(command, env=secrets, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = configure({name: value for name, value in SECRETS.items() if name != missing})
    assert (result.returncode != 0, missing in result.stderr) == (True, True)


def test_only_the_api_is_published_and_every_variable_is_a_setting():
    services = json.loads(configure(SECRETS).stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    names = {name for service in services.values() for name in service["environment"] if name.startswith("GENSCORE_")}
    assert names <= {f"GENSCORE_{name.upper()}" for name in Settings.model_fields}
