"""What each kind of job does. All share the queue, the slots and the limits; a new kind is one more entry in KINDS."""

from genscore import evaluation
from genscore.contract.requests import Recipe
from genscore.jobs.shards import start_evaluation
from genscore.jobs.work import Work
from genscore.storage.attempts import Conclusion
from genscore.storage.jobs import EVALUATION as EVALUATION
from genscore_schemas.options import Options

CAPACITY = "capacity"
RANDOMIZATION = "randomization"


def _count_capacity(work: Work) -> None:
    tree_rule = Options.model_validate(work.job.options).tree_rule
    capacity = evaluation.capacity(work.files["model"], tree_rule, work.control)
    work.succeed(Conclusion(lambda _: capacity), with_output=False)


def _randomize(work: Work) -> None:
    recipe = Recipe.model_validate(work.job.options)
    copy = evaluation.randomize(work.files["dataset"][0], recipe, work.output, work.control)
    work.succeed(Conclusion(lambda _: copy), with_output=True)


KINDS = {EVALUATION: start_evaluation, CAPACITY: _count_capacity, RANDOMIZATION: _randomize}
