"""A real S3 store on loopback: SeaweedFS."""

import subprocess
import uuid
from contextlib import suppress

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.programs import program
from tests.support.service import Killable, eventually, free_port

BUCKET = "genscore"


class S3(Killable):
    def __init__(self, folder):
        self._folder, self._weed = folder, program("weed")
        distinct = set()
        while len(distinct) < 8:
            distinct.add(free_port())
        names = [f"{part}.{port}" for part in ("master", "volume", "filer", "s3") for port in ("port", "port.grpc")]
        self._ports = dict(zip(names, distinct, strict=True))
        self._keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex}
        self._endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"

    def start(self):
        flags = {
            "dir": self._folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "s3.port.iceberg": 0,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            **self._ports,
        }
        command = [self._weed, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, env=self._keys, cwd=self._folder, stdout=log, stderr=log)
        try:
            eventually(self._takes_a_write, 120)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def new_settings(self):
        """The settings of a service that stores under a prefix of its own."""
        return {"storage_url": f"s3://{BUCKET}/{uuid.uuid4().hex}", "AWS_ENDPOINT_URL": self._endpoint, **self._keys}

    def client(self, url):
        keys = {name.lower().removeprefix("aws_"): value for name, value in self._keys.items()}
        return S3Store.from_url(
            url, endpoint=self._endpoint, **keys, client_options={"allow_http": True}, retry_config={"max_retries": 0}
        )

    def _takes_a_write(self):
        """The first one also creates the bucket."""
        assert self.process.poll() is None, (self._folder / "log").read_text()[-3000:]
        with suppress(BaseError, OSError):
            return self.client(f"s3://{BUCKET}").put("probe", b"probe" * 1000)
