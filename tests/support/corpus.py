"""The corpus: models from real exporters, with the source framework's own answers."""

import json
from dataclasses import dataclass
from pathlib import Path

CASES = Path(__file__).resolve().parents[1] / "corpus" / "cases"
NAMES = sorted(folder.name for folder in CASES.iterdir())


@dataclass
class Case:
    model: list[Path]
    holdout: Path
    train: Path | None
    options: dict
    expected: dict

    @property
    def fields(self):
        """The case as the form of a request."""
        files = {"model": self.model, "holdout": self.holdout, **({"train": self.train} if self.train else {})}
        return {**files, **self.options}


def case(name):
    folder = CASES / name
    facts = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    return Case(
        model=[folder / file for file in facts["model"]],
        holdout=folder / facts["holdout"],
        train=folder / facts["train"] if "train" in facts else None,
        options=facts["options"],
        expected=facts["expected"],
    )
