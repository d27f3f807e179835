"""Turn what a client typed into `Options`, refusing every mistake that could turn into a pass."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain

from pydantic import ValidationError

from genscore.errors import GenscoreError, blamed, invalid_value, prefixed, quoted, reason_of, suggestion
from genscore.findings import WARNINGS
from genscore.gate.conditions import check_conditions, task_asked_for
from genscore_schemas.options import BASELINE_OPTIONS, GATE_LIMITS, LIST_OPTIONS, OPTIONS, Options, asked_task, in_scope

_SWITCHES = frozenset(name for name, field in Options.model_fields.items() if field.annotation is bool)
_IN_BASELINE_OPTIONS = f"In {blamed('baseline_options')}: "
_WARNING_CODES = sorted(kind.name for kind in WARNINGS)


def parse_options(values: Mapping[str, object], files: Collection[str] = ()) -> Options:
    """Check `values` against each other and against `files`, the roles of the files that came with them.

    A list option may be a list, a single value, or the text of a JSON array.
    """
    if values.get("baseline_options"):
        values = {**values, "baseline_options": _baseline_values(values["baseline_options"])}
    options = _validated(values)
    if options.task is None and (task := task_asked_for(options.require)):
        options = _validated({**values, "task": task})
    if options.baseline_options:
        with prefixed(_IN_BASELINE_OPTIONS):
            own_options_of_baseline(options)
    has_baseline = "baseline" in files or bool(options.baseline_column)
    check_conditions(options, asked_task(vars(options)), has_baseline)
    _refuse_missing_files(options, files)
    for code in options.accept:
        if code not in _WARNING_CODES:
            hint = suggestion(code, _WARNING_CODES) or f"The codes are {', '.join(_WARNING_CODES)}."
            raise GenscoreError(
                "invalid_request", f"{blamed('accept')} has {quoted(code)}, which is no warning's code.", hint
            )
    return options


def require_a_check(options: Options) -> None:
    if not options.check_names:
        hint = f"Give {blamed('require')}, or at least one of {', '.join(GATE_LIMITS)}."
        raise GenscoreError("invalid_request", "The gate has nothing to check.", hint)


def combined(in_file: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
    """A field or flag wins over a file of options, except that the conditions of both are checked."""
    values = {**in_file, **given}
    if "require" in in_file and "require" in given:
        conditions = (_validated({"require": each["require"]}).require for each in (in_file, given))
        values["require"] = list(dict.fromkeys(chain.from_iterable(conditions)))
    return values


def own_options_of_baseline(options: Options) -> Options:
    """`baseline_options`, with all of the request's options that describe the data."""
    own = options.baseline_options or {}
    withheld = {*BASELINE_OPTIONS, "top_k", "choose_threshold", "baseline_options"} - {*in_scope("data")}
    inherited = options.model_dump(exclude=withheld, exclude_defaults=True)
    if isinstance(features := own.get("features"), list):
        fed = set(features)
        inherited["ignore"] = [name for name in options.ignore if name not in fed]
    return _validated(inherited | own)


def _validated(values: Mapping[str, object]) -> Options:
    for name, value in values.items():
        _refuse_unknown_or_empty(name, value)
    try:
        return Options.model_validate({name: _listed(name, value) for name, value in values.items()})
    except ValidationError as error:
        raise _refusal(error) from None


def _baseline_values(given: object) -> dict[str, object]:
    hint = f"Give a JSON object with any of {', '.join(BASELINE_OPTIONS)}."
    values = json_options(given, blamed("baseline_options"), hint) if isinstance(given, str) else given
    if not isinstance(values, Mapping):
        raise GenscoreError("invalid_request", f"{blamed('baseline_options')} is not a JSON object.", hint)
    for name in values:
        if name not in BASELINE_OPTIONS:
            detail = f"{blamed('baseline_options')} has {quoted(name)}, which is no option that feeds or reads a model."
            raise GenscoreError("invalid_request", detail, suggestion(str(name), BASELINE_OPTIONS) + hint)
    with prefixed(_IN_BASELINE_OPTIONS):
        return _validated(values).model_dump(exclude_unset=True)


def _refuse_missing_files(options: Options, files: Collection[str]) -> None:
    if options.baseline_column and "baseline" in files:
        detail = f"{blamed('baseline_column')} stands in for the baseline file, which was sent too."
        raise GenscoreError("invalid_request", detail, "Leave one of them out.")
    for name in options.given(OPTIONS):
        role = OPTIONS[name].needs
        has_stand_in = role == "baseline" and OPTIONS[name].scope != "runtime" and options.baseline_column
        if role and role not in files and not has_stand_in:
            raise GenscoreError(
                "invalid_request",
                f"{blamed(name)} needs the {blamed(role)} file, which was not sent.",
                f"Send {role} too.",
            )


def json_options(document: str | bytes, subject: str, hint: str) -> dict[str, object]:
    """The values in a JSON document of options, not yet checked. A refusal calls the document `subject`."""
    try:
        values = json.loads(document, object_pairs_hook=_without_repeats)
        json.dumps(values, ensure_ascii=False).encode()  # an escape can spell half a character, which cannot be stored
    except (ValueError, RecursionError) as error:
        raise GenscoreError("invalid_request", f"{subject} cannot be read as JSON: {error}.", hint) from None
    if not isinstance(values, dict):
        raise GenscoreError("invalid_request", f"{subject} is not a JSON object.", hint)
    return values


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """The parser would keep the last value, and so could loosen a gate."""
    values = dict(pairs)
    if len(values) < len(pairs):
        name, times = Counter(name for name, _ in pairs).most_common(1)[0]
        raise ValueError(f"it gives {quoted(name)} {times} times")
    return values


def _refuse_unknown_or_empty(name: str, value: object) -> None:
    if name not in Options.model_fields:
        raise GenscoreError(
            "invalid_request",
            f"There is no option {quoted(name)}.",
            suggestion(name.lower(), Options.model_fields) or f"The options are {', '.join(Options.model_fields)}.",
        )
    if name == "require" and value == [""]:  # it would read as no conditions, and so pass
        value = ""
    if not OPTIONS[name].may_be_empty and (value is None or (isinstance(value, str) and not value.strip())):
        raise GenscoreError(
            "invalid_request", f"{blamed(name)} is empty.", "Give it a value or leave it out. Is a CI variable unset?"
        )
    if isinstance(value, bool) and name not in (*_SWITCHES, "positive_class"):
        raise GenscoreError("invalid_request", f"{blamed(name)} is {value}, but that option is no switch.", _hint(name))


def _listed(name: str, value: object) -> object:
    if name not in LIST_OPTIONS:
        return value
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    if isinstance(value, str):
        return _json_array(value) if value else []
    return [value] if isinstance(value, int | float) else value


def _json_array(text: str) -> list[object]:
    """The items of a JSON array; any other text, such as the column name `[kg]`, is one item."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return [text]
    return parsed if isinstance(parsed, list) else [text]


def _refusal(error: ValidationError) -> GenscoreError:
    first = error.errors()[0]
    if not first["loc"]:
        detail = f"The options do not fit together: {reason_of(first)}."
        return GenscoreError("invalid_request", detail, "Correct one of them.", fields=first["ctx"]["error"].fields)
    name = str(first["loc"][0])
    advice = ""
    if name in LIST_OPTIONS:
        advice = " Repeat the field for each item, or send a JSON array."
    elif _is_a_share(name):
        advice = " Write a share as a fraction: 15% is 0.15."
    return invalid_value(name, first, _hint(name) + advice)


def _is_a_share(name: str) -> bool:
    schema = Options.model_json_schema()["properties"][name]
    return any(each.get("exclusiveMaximum") == 1 for each in schema.get("anyOf", [schema]))


def _hint(name: str) -> str:
    return f"Correct {name}. {Options.model_fields[name].description}"
