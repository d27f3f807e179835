"""How the service meets a PostgreSQL that is down, strict, or named by an unusual URL."""

import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa

from genscore.errors import GenscoreError
from genscore.settings import Settings
from genscore.storage.database import Database
from genscore.storage.signals import Signals
from tests.support.samples import sign_of, table
from tests.support.service import COMMAND, Service, correct, environment, eventually, free_port


def new_user(postgres, *grants):
    """The URL of an empty database, for a user with a space in its password and no rights but these."""
    url, user = sa.make_url(postgres.new_database()), f"user_{uuid.uuid4().hex}"
    with psycopg.connect(str(url), autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {user} LOGIN PASSWORD 'open sesame'")
        for grant in grants:
            connection.execute(f"GRANT {grant.format(name=url.database)} TO {user}")
    return str(url).replace("test@", f"{user}:open%20sesame@")


@pytest.mark.parametrize(
    "spelling",
    [
        "postgresql://test:open%20sesame@127.0.0.1:{port}/{name}",
        "postgresql://test:open sesame@127.0.0.1:{port}/{name}",
        "postgresql://test@127.0.0.1:{port}/{name}?options=-c%20statement_timeout%3D60s",
        "postgresql://test:open%20sesame@127.0.0.1:{closed},127.0.0.1:{port}/{name}",
        "postgresql://test@/{name}?host=127.0.0.1:{closed}&host=127.0.0.1:{port}",
    ],
)
def test_signals_cross_between_processes_however_the_url_is_spelled(postgres, spelling, caplog):
    url = sa.make_url(postgres.new_database())
    database = Database(Settings(database_url=spelling.format(port=url.port, name=url.database, closed=free_port())))
    sender, receiver, heard = Signals(database), Signals(database), threading.Event()
    with receiver.listening("news", heard.set):
        eventually(lambda: sender.send("news") or heard.is_set(), 20)
    for part in (sender, receiver, database):
        part.close()
    assert "sesame" not in caplog.text


def test_a_timeout_in_the_url_is_kept(postgres):
    database = Database(Settings(database_url=f"{postgres.new_database()}?options=-c%20lock_timeout%3D3s"))
    with database.transaction() as connection:
        timeouts = [
            connection.scalar(sa.text(f"SHOW {name}_timeout")) for name in ("lock", "idle_in_transaction_session")
        ]
    database.close()
    assert timeouts == ["3s", "10s"]


def test_a_user_without_the_right_to_create_is_told_so(postgres, tmp_path):
    settings = environment(tmp_path, database_url=new_user(postgres, "CREATE ON SCHEMA public"))
    result = subprocess.run([COMMAND, "worker"], env=settings, capture_output=True, text=True, timeout=120)
    assert (result.returncode != 0, "CREATE" in result.stderr, "Traceback" in result.stderr) == (True, True, False)


def test_a_database_that_does_not_exist_is_not_waited_for(postgres):
    with pytest.raises(GenscoreError, match="create the database first"):
        Database(Settings(database_url=f"{postgres.new_database()}_mistyped")).migrate()


def test_the_service_waits_for_its_database_and_needs_only_the_documented_rights(postgres, tmp_path):
    url = new_user(postgres, "CREATE ON SCHEMA public", "CREATE ON DATABASE {name}")
    service = Service(tmp_path, database_url=url.replace("@", f"@127.0.0.1:{free_port()},"))
    log = tmp_path / "log"
    postgres.kill()
    with ThreadPoolExecutor() as background:
        background.submit(service.start)
        try:
            eventually(lambda: log.exists() and "Waiting for the database" in log.read_text())
        finally:
            postgres.start()
    try:
        assert correct(service.evaluation(model=sign_of(0), holdout=table(10))) == 10
        assert "sesame" not in log.read_text()
    finally:
        service.kill()
