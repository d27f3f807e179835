"""The flags that subcommands share, and those that derive from `Options`."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from typer.core import TyperCommand

from genscore.errors import GenscoreError, quoted
from genscore.options import LIST_OPTIONS, json_options, parse_options
from genscore_schemas.options import Options

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="The ONNX file. Its external weight files are found beside it.")
]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Run on this genscore service instead of here.")]
Token = Annotated[str | None, typer.Option(envvar="GENSCORE_TOKEN", metavar="TEXT", help="The service's token.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]

_Command = TypeVar("_Command", bound=Callable[..., None])
_METAVARS: dict[object, str] = {int: "INTEGER", float: "NUMBER", str: "TEXT"}
_MAY_BE_EMPTY = ("name", "tags", "token")


class StrictCommand(TyperCommand):
    """Refuses an empty or repeated flag. The parser would keep the last value, and so could loosen a gate."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            flag, value = parameter.opts[0], values.get(str(parameter.name))
            if times > 1 and not parameter.multiple:
                raise GenscoreError("invalid_request", f"{flag} is given {times} times.", "Give it once.")
            if isinstance(value, str) and not value.strip() and parameter.name not in _MAY_BE_EMPTY:
                hint = "Give it a value or leave it out. Is a CI variable unset?"
                raise GenscoreError("invalid_request", f"{flag} is empty.", hint)
        return super().parse_args(ctx, args)


def option_flags(names: Iterable[str]) -> Callable[[_Command], _Command]:
    """Give a command a flag for each of these options. It receives their text in its `**flags`."""

    def add_flags(command: _Command) -> _Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        command.__signature__ = signature.replace(parameters=[*own, *map(_flag, names)])  # type: ignore[attr-defined]
        return command

    return add_flags


def read_options(flags: Mapping[str, object], file: Path | None = None, roles: Collection[str] = ()) -> Options:
    """A flag wins over the options file."""
    given = {name: value for name, value in flags.items() if value is not None}
    return parse_options({**(_options_file(file) if file else {}), **given}, roles)


def _flag(name: str) -> inspect.Parameter:
    field = Options.model_fields[name]
    meaning = field.description
    if name in LIST_OPTIONS:
        meaning = f"{meaning} Repeatable."
    elif field.default:
        meaning = f"{meaning} Default: {field.default}."
    flag = typer.Option(f"--{name.replace('_', '-')}", metavar=_metavar(field.annotation), help=meaning)
    # The values stay text, so that `parse_options` judges them just as it does a form's.
    text = list[str] | None if name in LIST_OPTIONS else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[text, flag])


def _metavar(annotation: object) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    return _metavar(get_args(annotation)[0]) if get_args(annotation) else _METAVARS[annotation]


def _options_file(path: Path) -> dict[str, object]:
    subject = f"The options file {quoted(path)}"
    hint = 'Write one JSON object, such as {"label": "species", "max_error": 0.1}.'
    try:
        return json_options(path.read_bytes(), subject, hint)
    except OSError as error:
        raise GenscoreError("invalid_request", f"{subject} cannot be read: {error.strerror}.", hint) from None
