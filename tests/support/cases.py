"""The cases: small models and holdouts, each with its request's options and the source framework's answers."""

import json
from pathlib import Path

CASES = Path(__file__).parents[1] / "cases"


def folders_of(*topics):
    return [folder for topic in topics for folder in sorted((CASES / topic).iterdir())]


def case(folder):
    """The form of its request, and what is expected of it."""
    facts = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    files = {role: folder / facts[role] for role in ("holdout", "images") if role in facts}
    files |= {role: [folder / name for name in facts[role]] for role in ("model", "baseline") if role in facts}
    return files | facts["options"], facts["expected"]
