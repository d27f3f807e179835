"""What each kind of job does. All share the queue, the slots and the limits; a new kind is one more entry in KINDS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genscore import engine, evaluation, sandbox
from genscore.contract.requests import Recipe
from genscore.files import EvaluationFiles, LocalFile
from genscore.storage.attempts import Conclusion
from genscore.storage.uses import count_use
from genscore_schemas.options import Options

EVALUATION = "evaluation"
CAPACITY = "capacity"
RANDOMIZATION = "randomization"


@dataclass(frozen=True)
class Work:
    files: dict[str, list[LocalFile]]
    options: dict[str, Any]
    output: Path
    """A file written here is kept for as long as the job's record."""
    control: sandbox.Control


def _evaluate(work: Work) -> Conclusion:
    options = Options.model_validate(work.options)
    measurement = evaluation.measure(EvaluationFiles.by_role(work.files), options, work.output, work.control)
    return Conclusion(
        record=lambda connection: count_use(connection, measurement.holdout_digest, measurement.model.digest),
        build=lambda uses: evaluation.report(measurement, options, uses),
    )


def _count_capacity(work: Work) -> Conclusion:
    capacity = engine.capacity(work.files["model"], Options.model_validate(work.options).tree_rule, work.control)
    return Conclusion(lambda _: capacity)


def _randomize(work: Work) -> Conclusion:
    copy = engine.randomize(work.files["dataset"][0], Recipe.model_validate(work.options), work.output, work.control)
    return Conclusion(lambda _: copy)


KINDS = {EVALUATION: _evaluate, CAPACITY: _count_capacity, RANDOMIZATION: _randomize}
