"""Plain lines, for commands that should not wait for `terminal` to load numpy and rich."""

import sys


def say(*lines: str, err: bool = False) -> None:
    """Whatever a terminal would act on, or cannot show, is spelled out."""
    stream = sys.stderr if err else sys.stdout
    for line in lines:
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)


def facts(named: dict[str, str]) -> list[str]:
    """Indented and aligned, without those that are empty."""
    shown = {name: value for name, value in named.items() if value}
    width = max(map(len, shown))
    return [f"  {name:{width}}  {value}" for name, value in shown.items()]
