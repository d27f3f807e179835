"""The flags that subcommands share, and those that derive from `Options`."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from typer.core import TyperCommand

from genscore.errors import GenscoreError, quoted
from genscore_schemas.options import LIST_OPTIONS, OPTIONS, Options, Section

Model = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A Hugging Face folder, or an ONNX file with any weights beside it."),
]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Run on this genscore service instead of here.")]
Service = Annotated[str, typer.Option(envvar="GENSCORE_URL", metavar="URL", help="The genscore service.")]
"""The `--server` of a command that cannot run here."""
THIS_MACHINE = "http://localhost:8000"
Token = Annotated[str | None, typer.Option(envvar="GENSCORE_TOKEN", metavar="TEXT", help="The service's token.")]
Project = Annotated[
    str | None, typer.Option(metavar="NAME", help="The service's project, for an operator. Default: GENSCORE_PROJECT.")
]
Images = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="The zip or folder of the pictures that a table's paths name."),
]
OptionsFile = Annotated[
    Path | None, typer.Option("--options", metavar="FILE", help="Options as a JSON object. A flag wins over it.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]

_Command = TypeVar("_Command", bound=Callable[..., None])
_METAVARS: dict[object, str] = {int: "INTEGER", float: "NUMBER", str: "TEXT"}
_MAY_BE_EMPTY = ("token", *(name for name, option in OPTIONS.items() if option.may_be_empty))


class StrictCommand(TyperCommand):
    """Refuses an empty or repeated flag. The parser would keep the last value, and so could loosen a gate."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = _with_plain_switches(args, self.params)
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            flag, value = parameter.opts[0], values.get(str(parameter.name))
            if times > 1 and not parameter.multiple:
                raise GenscoreError("invalid_request", f"{flag} is given {times} times.", "Give it once.")
            if isinstance(value, str) and not value.strip() and parameter.name not in _MAY_BE_EMPTY:
                hint = "Give it a value or leave it out. Is a CI variable unset?"
                raise GenscoreError("invalid_request", f"{flag} is empty.", hint)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """In the sections of the form, so that the reader can pass over those of other tasks."""
        sections: dict[str, list[tuple[str, str]]] = {
            title: [] for title in ("Arguments", "Options", *get_args(Section))
        }
        for parameter in self.get_params(ctx):
            title = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                sections[getattr(parameter, "rich_help_panel", None) or title].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _with_plain_switches(args: list[str], parameters: Iterable[Any]) -> list[str]:
    """Take `--header false` and `--header=false` for `--no-header`, since that is how a form spells a switch."""
    opposites = {each.opts[0]: each.secondary_opts[0] for each in parameters if each.secondary_opts}
    plain: list[str] = []
    for argument in args:
        flag, _, value = argument.partition("=")
        if plain and plain[-1] in opposites and argument.lower() in ("true", "false"):
            flag, value = plain.pop(), argument
        if flag in opposites and value.lower() in ("true", "false"):
            argument = flag if value.lower() == "true" else opposites[flag]
        plain.append(argument)
    return plain


def option_flags(names: Iterable[str]) -> Callable[[_Command], _Command]:
    """Give a command a flag for each of these options. It receives their text in its `**flags`."""

    def add_flags(command: _Command) -> _Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        command.__signature__ = signature.replace(parameters=[*own, *map(_flag, names)])  # type: ignore[attr-defined]
        return command

    return add_flags


def read_options(flags: Mapping[str, object], file: Path | None = None, roles: Collection[str] = ()) -> Options:
    from genscore.options import parse_options  # it loads numpy, which --help should not wait for

    return parse_options(given_options(flags, file), roles)


def given_options(flags: Mapping[str, object], file: Path | None) -> dict[str, object]:
    """The values of the flags and the file, not yet checked."""
    from genscore.options import combined

    given = {name: value for name, value in flags.items() if value is not None}
    return combined(_options_file(file) if file else {}, given)


def _flag(name: str) -> inspect.Parameter:
    """Values stay text, so that `parse_options` judges them just as it does a form's."""
    field, spelled = Options.model_fields[name], name.replace("_", "-")
    kind: Any
    option = partial(typer.Option, rich_help_panel=OPTIONS[name].section)
    if field.annotation is bool:
        kind = bool | None
        flag = option(f"--{spelled}/--no-{spelled}", help=field.description)
    elif name in LIST_OPTIONS:
        kind = list[str] | None
        flag = option(f"--{spelled}", metavar=_metavar(field.annotation), help=f"{field.description} Repeatable.")
    else:
        kind = str | None
        meaning = f"{field.description} Default: {field.default}." if field.default else field.description
        flag = option(f"--{spelled}", metavar=_metavar(field.annotation), help=meaning)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, flag])


def _metavar(annotation: object) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if get_origin(annotation) is dict:
        return "JSON"
    return _metavar(get_args(annotation)[0]) if get_args(annotation) else _METAVARS[annotation]


def _options_file(path: Path) -> dict[str, object]:
    from genscore.options import json_options

    subject = f"The options file {quoted(path)}"
    hint = 'Write one JSON object, such as {"label": "species", "max_error": 0.1}.'
    try:
        return json_options(path.read_bytes(), subject, hint)
    except OSError as error:
        raise GenscoreError("invalid_request", f"{subject} cannot be read: {error.strerror}.", hint) from None
