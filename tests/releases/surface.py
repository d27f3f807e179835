"""Today's public surface, in a form that can be recorded as JSON and compared with a release's."""

import inspect
import pkgutil
import re
import socket
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Unpack, get_args, get_origin

import typer
from pydantic.json_schema import models_json_schema

import genscore
import genscore_client
from genscore.jobs.queue import Queue
from genscore.settings import Settings
from genscore.storage.database import Database
from genscore.storage.jobs import JobRecords
from genscore_api.cli import app
from genscore_schemas.options import Options
from tests.support.samples import sign_of, table
from tests.support.service import Service

_DOCS = Path(__file__).resolve().parents[2] / "docs"


def programs():
    """The names that a program may use: commands with their flags and arguments, and Python's with their parameters."""
    flags = [spelling for spellings, _ in _command_parameters() for spelling in spellings]
    parameters = [
        f"{name}: {parameter.name} {position if parameter.kind < parameter.KEYWORD_ONLY else 'by name'}"
        for name, function in _functions()
        for position, parameter in enumerate(inspect.signature(function).parameters.values())
        if _has_a_name(parameter)
    ]
    return sorted([*flags, *parameters, *_public_names()])


def arguments():
    """How each flag, Python parameter and keyword is given, and what holds when it is left out."""
    found = {}
    for spellings, parameter in _command_parameters():
        found[spellings[0]] = {
            "required": parameter.required,
            "default": parameter.default,
            "variable": parameter.envvar,
            "repeatable": parameter.multiple or parameter.nargs == -1,
            "takes a value": not getattr(parameter, "is_flag", False),
        }
    for name, function in _functions():
        for parameter in inspect.signature(function).parameters.values():
            if get_origin(parameter.annotation) is Unpack:
                (keywords,) = get_args(parameter.annotation)
                for keyword in keywords.__annotations__:
                    found[f"{name}: {keyword}"] = {"required": keyword in keywords.__required_keys__}
            elif parameter.kind == parameter.VAR_KEYWORD and parameter.name == "options":
                for keyword, field in Options.model_fields.items():
                    found[f"{name}: {keyword}"] = {"required": field.is_required()}
            elif parameter.default is not parameter.empty:
                found[f"{name}: {parameter.name}"] = {"required": False, "default": parameter.default}
            elif _has_a_name(parameter):
                found[f"{name}: {parameter.name}"] = {"required": True}
    return found


def models():
    """The JSON Schema of each class that the manual gives a path for. The others may move, and be renamed."""
    pages = "".join(page.read_text(encoding="utf-8") for page in sorted(_DOCS.rglob("*.md")))
    classes = {path: pkgutil.resolve_name(path) for path in re.findall(r"genscore_schemas\.\w+\.[A-Z]\w+", pages)}
    references, definitions = models_json_schema([(model, "validation") for model in classes.values()])
    return {"properties": {path: references[model, "validation"] for path, model in classes.items()}, **definitions}


def settings():
    """The JSON Schema of the settings, under the names of their environment variables."""
    schema, prefix = Settings.model_json_schema(), Settings.model_config["env_prefix"]
    return {
        **schema,
        "properties": {f"{prefix}{name}".upper(): field for name, field in schema["properties"].items()},
        "required": [f"{prefix}{name}".upper() for name in schema.get("required", ())],
    }


def queue_names(folder):
    """The names by which DBOS finds waiting work again after an upgrade, as a running service stores them."""
    with socket.create_server(("127.0.0.1", 0)) as unused:  # the hook has queues only when it is on
        hook = {"mlflow_url": f"http://127.0.0.1:{unused.getsockname()[1]}", "mlflow_secret": "0123456789abcdef"}
        with Service(folder, **hook) as service, service.jobs_frozen():
            _queue_a_shard_for_a_gpu(service.data, service.accepted(model=sign_of(0), holdout=table(10)))
            with closing(sqlite3.connect(service.data / "genscore.sqlite")) as database:
                names = database.execute(
                    "SELECT 'queue ' || name FROM queues"
                    " UNION SELECT 'queue ' || queue_name FROM workflow_status"
                    " UNION SELECT 'workflow ' || name FROM workflow_status"
                    " UNION SELECT 'serialization ' || serialization FROM workflow_status"
                    " UNION SELECT 'application ' || application_name FROM application_versions"
                    " UNION SELECT 'version ' || version_name FROM application_versions"
                )
                return [name for (name,) in names]


def _queue_a_shard_for_a_gpu(data, job_id):
    """No service here has a GPU, so this goes through the queue itself."""
    settings = Settings(data_dir=data)
    with closing(Database(settings)) as database:
        job = JobRecords(database).get(job_id).model_copy(update={"options": {"device": "cuda"}})
        with database.transaction() as connection:
            Queue(database, "surface", settings).add_shard(connection, job, 0)


def _command_parameters():
    """With the ways to write each. Users know an argument only by its place."""
    commands = [("genscore", typer.main.get_command(app))]
    for name, command in commands:
        commands.extend((f"{name} {word}", each) for word, each in getattr(command, "commands", {}).items())
        places = count(1)
        for parameter in command.params:
            words = [f"argument-{next(places)}"] if parameter.param_type_name == "argument" else parameter.opts
            yield [f"{name} {word}" for word in words], parameter


def _public_names():
    """What the two packages export, and the public methods of the client."""
    packages = (genscore, genscore_client)
    names = {f"{each.__name__}.{name}": getattr(each, name) for each in packages for name in each.__all__}
    for name, method in vars(genscore_client.Client).items():
        if inspect.isfunction(method) and (name.endswith("__") or not name.startswith("_")):
            names[f"genscore_client.Client.{name}"] = method
    return names


def _has_a_name(parameter):
    """Whether a caller can write it."""
    return parameter.name != "self" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _functions():
    return [(name, value) for name, value in _public_names().items() if inspect.isfunction(value)]
