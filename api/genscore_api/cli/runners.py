"""Where a command's work runs: on this machine, or on a service."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from genscore import engine
from genscore.errors import GenscoreError
from genscore.files import DIGEST, MODEL_ROLES, EvaluationFiles, LocalFile
from genscore.local import machine
from genscore_api.cli.client import Client, Files
from genscore_api.cli.terminal import Show, progress_bar, show_stage
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import Options
from genscore_schemas.report import Report


class Runner:
    def __init__(self, client: Client | None, show: Show) -> None:
        self._client = client
        self._show = show
        self._control = machine.control(partial(show_stage, show))

    def find(self, arguments: Mapping[str, str]) -> Files:
        """The files behind the command's arguments, by role. On a service, a digest stands for a file that it has."""
        return {role: self._find(role, argument) for role, argument in arguments.items()}

    def evaluate(self, files: Files, options: Options) -> tuple[Report, str | None]:
        """The report, and the address of its page if it has one."""
        if self._client:
            return self._client.evaluate(files, options)
        return machine.evaluate(EvaluationFiles.by_role(files), options, self._control), None

    def capacity(self, files: Files, options: Options) -> Capacity:
        if self._client:
            return self._client.capacity(files, options)
        return engine.capacity(_local_files(files), options.tree_rule, self._control)

    def _find(self, role: str, argument: str) -> list[LocalFile] | str:
        if DIGEST.fullmatch(argument):
            if self._client:
                return argument
            detail = f"The {role} is a digest, which only a service can look up."
            raise GenscoreError("invalid_request", detail, "Add --server, or give the file's path.")
        self._show(f"Reading the {role}", None)
        if role in MODEL_ROLES:
            return machine.model_files(Path(argument), role, self._control)
        return [machine.dataset_file(Path(argument), role)]


@contextmanager
def runner(server: str | None, token: str | None) -> Iterator[Runner]:
    with progress_bar() as show, closing(Client(server, token, show)) if server else nullcontext() as client:
        yield Runner(client, show)


def paths(files: Files) -> list[Path]:
    return [file.path for file in _local_files(files)]


def _local_files(files: Files) -> list[LocalFile]:
    return [file for found in files.values() if not isinstance(found, str) for file in found]
