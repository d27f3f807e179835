"""docs/options.md, from `Options`. After a change there, run `python -m tests.support.options_page`."""

from pathlib import Path
from typing import get_args

from genscore_schemas.options import OPTIONS, Options, Section

PATH = Path(__file__).resolve().parents[2] / "docs" / "options.md"

_OPENING = """\
<!-- Generated from schemas/genscore_schemas/options.py by `python -m tests.support.options_page`. -->

# Options

An option has the same name and meaning everywhere.

| Where | One value | A list |
|---|---|---|
| [HTTP](api.md) | `-F max_error=0.1` | `-F ignore=id -F ignore=date`, or `-F 'ignore=["id", "date"]'` |
| [Command line](command-line.md) | `--max-error 0.1` | `--ignore id --ignore date`, or `--ignore '["id", "date"]'` |
| [Python](python.md) | `max_error=0.1` | `ignore=["id", "date"]` |
| A JSON file of options | `"max_error": 0.1` | `"ignore": ["id", "date"]` |

A comma does not split a list, since a name may hold one. Shares are fractions: 10% is `0.1`.

An unknown, empty, out-of-range or contradictory option is refused, so that a typo or an unset CI variable cannot turn
into a pass. Only `name` and `tags` may be empty. [Gating a model](gating.md) explains the gate's verdicts.
"""
_BOUNDS = {"minimum": "≥ {}", "exclusiveMinimum": "> {}", "maximum": "≤ {}", "exclusiveMaximum": "< {}"}
_LENGTHS = {"minItems": "at least {}", "maxItems": "at most {}", "maxLength": "at most {} characters"}


def page():
    lines = [_OPENING.rstrip()]
    schemas = Options.model_json_schema()["properties"]
    for section in get_args(Section):
        lines += ["", f"## {section}", "", "| Option | Values | Meaning |", "|---|---|---|"]
        lines += [_row(name, schemas[name]) for name, option in OPTIONS.items() if option.section == section]
    return "\n".join(lines) + "\n"


def _row(name, schema):
    meaning = schema["description"].removeprefix("Gate: ")
    default = f" Default: `{str(schema['default']).lower()}`." if schema.get("default") else ""
    return f"| `{name}` | {_values(schema)} | {meaning[0].upper()}{meaning[1:]}{default} |"


def _values(schema):
    schema = {**schema, **schema.get("anyOf", [{}])[0]}
    if schema["type"] == "boolean":
        return "`true` or `false`"
    if "enum" in schema:
        return " or ".join(f"`{choice}`" for choice in schema["enum"])
    limits = ", ".join(text.format(f"{schema[key]:,}") for key, text in (_BOUNDS | _LENGTHS).items() if key in schema)
    if schema["type"] == "array":
        return f"list{f' ({limits})' if limits else ''} of {_values(schema['items'])}"
    return f"{schema['type'].replace('string', 'text')}{', ' if 'maxLength' in schema else ' '}{limits}".strip()


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
