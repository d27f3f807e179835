"""A real PostgreSQL on loopback, which a test may kill and start again."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.programs import program
from tests.support.service import eventually, free_port


class Postgres:
    def __init__(self):
        self._bin = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        self._port = free_port()

    def __enter__(self):
        # PostgreSQL refuses to run as root, and no other user can enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="genscore-postgres-"))
        self._account = {"cwd": self._folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._account |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [self._bin / "initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "test", "data"]
        subprocess.run(create, check=True, capture_output=True, **self._account)
        self.start()
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)  # a fast shutdown, which also frees the shared memory
        self.process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        command = [self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._account)
        eventually(self._answers)

    def kill(self):
        server = psutil.Process(self.process.pid)
        server.suspend()
        processes = [server, *server.children()]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        psutil.wait_procs(processes[1:], timeout=2)

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self._port}/{name}"

    def _answers(self):
        assert self.process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
