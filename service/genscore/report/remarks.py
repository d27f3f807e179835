"""A finding together with the few words that stand for it in the summary."""

from dataclasses import dataclass

from genscore_schemas.finding import Finding


@dataclass(frozen=True)
class Remark:
    finding: Finding
    caveat: str | None = None
    """A clause for the summary. None for a finding that can wait, or that the summary words by itself."""


def warning(code: str, caveat: str | None, message: str) -> Remark:
    return Remark(Finding(code=code, severity="warning", message=message), caveat)


def info(code: str, message: str) -> Remark:
    return Remark(Finding(code=code, severity="info", message=message))
