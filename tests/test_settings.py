import os
import re
import socket
from pathlib import Path

import pytest

from genscore.errors import GenscoreError
from genscore.sandbox import Limits
from genscore.settings import Settings, load_limits, load_settings
from genscore.storage.s3 import require_credentials
from genscore_api.server import serve, work

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "settings.md"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("GENSCORE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GENSCORE_DATA_DIR", str(tmp_path))


def test_the_manual_has_every_setting_with_its_default_and_no_other():
    documented = dict(re.findall(r"^\| `GENSCORE_(\w+)` \| (.*?) \|", MANUAL.read_text(), re.MULTILINE))
    assert documented.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int):
            assert documented[name.upper()] == str(field.default)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GENSCORE_SLOTS", "-1"),
        ("GENSCORE_JOB_SECONDS", "soon"),
        ("GENSCORE_TOKENS", "hunter2"),
        ("GENSCORE_TOKENS", " ,,"),
        ("GENSCORE_DATABASE_URL", "mysql://user:hunter2@127.0.0.1/name"),
        ("GENSCORE_STORAGE_URL", "/srv/files"),
        ("GENSCORE_MLFLOW_SECRET", "hunter2"),
        ("GENSCORE_WITHOUT_GUARDS", "landlock,all"),
    ],
)
def test_a_bad_setting_is_named_but_its_value_is_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(GenscoreError, match=name) as refused:
        load_settings()
    assert value not in str(refused.value)


def test_the_slots_share_the_memory():
    assert Settings(slots=1).limits.memory_mb >= Settings(slots=2).limits.memory_mb
    assert (Settings(slots=10**6).limits.memory_mb, Settings(job_memory_mb=3000).limits.memory_mb) == (1024, 3000)


def test_without_tokens_it_will_not_listen_beyond_loopback():
    with pytest.raises(GenscoreError, match="--allow-anonymous"):
        serve("0.0.0.0", -1, allow_anonymous=False)  # no such port, so nothing listens even if this guard breaks


def test_a_port_in_use_is_a_plain_refusal():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(GenscoreError, match="cannot listen"):
        serve("127.0.0.1", taken.getsockname()[1], allow_anonymous=False)


def test_a_worker_needs_a_slot(monkeypatch):
    monkeypatch.setenv("GENSCORE_SLOTS", "0")
    with pytest.raises(GenscoreError, match="GENSCORE_SLOTS"):
        work()


def test_a_bucket_needs_named_credentials():
    require_credentials({"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key"})
    with pytest.raises(GenscoreError, match="no credentials"):
        require_credentials({"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": ""})


def test_a_jobs_limits_load_beside_half_set_service_settings(monkeypatch):
    monkeypatch.setenv("GENSCORE_MLFLOW_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("GENSCORE_JOB_SECONDS", "7")
    assert load_limits() == Limits(seconds=7, memory_mb=None)
