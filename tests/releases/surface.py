"""Today's public surface, in a form that can be recorded as JSON and compared with a release's."""

import importlib
import inspect
import pkgutil
import socket
import sqlite3
from contextlib import closing
from typing import Unpack, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import genscore
import genscore_client
import genscore_schemas
from genscore.settings import Settings
from genscore_api.cli import app
from tests.support.samples import sign_of, table
from tests.support.service import Service


def programs():
    """The names that a program may use: commands with their flags and arguments, and Python's with their parameters."""
    flags = [f"{command} {flag}" for command, parameter in _command_parameters() for flag in parameter.opts]
    parameters = [
        f"{name}: {parameter.name} {position if parameter.kind < parameter.KEYWORD_ONLY else 'by name'}"
        for name, function in _functions()
        for position, parameter in enumerate(inspect.signature(function).parameters.values())
    ]
    return sorted([*flags, *parameters, *_public_names()])


def arguments():
    """How each flag, Python parameter and keyword is given, and what holds when it is left out."""
    found = {}
    for command, parameter in _command_parameters():
        found[f"{command} {parameter.opts[0]}"] = {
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
            elif parameter.default is not parameter.empty:
                found[f"{name}: {parameter.name}"] = {"required": False, "default": parameter.default}
            elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found[f"{name}: {parameter.name}"] = {"required": True}
    return found


def models():
    """The JSON Schema of each model in `genscore_schemas`, under the path that imports it."""
    classes = {}
    for module in pkgutil.iter_modules(genscore_schemas.__path__, "genscore_schemas."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if inspect.isclass(value) and issubclass(value, BaseModel) and value is not BaseModel:
                classes[f"{module.name}.{name}"] = value
    references, definitions = models_json_schema([(model, "validation") for model in classes.values()])
    return {"properties": {path: references[model, "validation"] for path, model in classes.items()}, **definitions}


def own_models():
    """`models`, without those that a module merely imports: a release does not promise them there."""
    schema = models()
    paths = [path for path in schema["properties"] if pkgutil.resolve_name(path).__module__ == path.rpartition(".")[0]]
    return {**schema, "properties": {path: schema["properties"][path] for path in paths}}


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
            service.accepted(model=sign_of(0), holdout=table(10))
            with closing(sqlite3.connect(service.data / "genscore.sqlite")) as database:
                names = database.execute(
                    "SELECT 'queue ' || name FROM queues"
                    " UNION SELECT 'workflow ' || name FROM workflow_status"
                    " UNION SELECT 'serialization ' || serialization FROM workflow_status"
                    " UNION SELECT 'application ' || application_name FROM application_versions"
                    " UNION SELECT 'version ' || version_name FROM application_versions"
                )
                return [name for (name,) in names]


def _command_parameters():
    commands = [("genscore", typer.main.get_command(app))]
    for name, command in commands:
        commands.extend((f"{name} {word}", each) for word, each in getattr(command, "commands", {}).items())
        for parameter in command.params:
            yield name, parameter


def _public_names():
    """What the two packages export, and the public methods of the client."""
    packages = (genscore, genscore_client)
    names = {f"{each.__name__}.{name}": getattr(each, name) for each in packages for name in each.__all__}
    for name, method in vars(genscore_client.Client).items():
        if inspect.isfunction(method) and (name.endswith("__") or not name.startswith("_")):
            names[f"genscore_client.Client.{name}"] = method
    return names


def _functions():
    return [(name, value) for name, value in _public_names().items() if inspect.isfunction(value)]
