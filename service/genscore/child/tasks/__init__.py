"""What the outputs of a model mean. Each task is one module, and nothing outside them asks what the task is."""

from genscore.child.datasets import Dataset
from genscore.child.runtime.model import Model
from genscore.child.tasks.classification import Classification
from genscore.child.tasks.multilabel import Multilabel
from genscore.child.tasks.per_position import PerPosition
from genscore.child.tasks.regression import Regression
from genscore.child.tasks.task import Task
from genscore.contract.plan import TaskPlan
from genscore_schemas.options import Options

# In the order in which they are tried.
_TASKS: dict[str, type[Task]] = {
    "regression": Regression,
    "multilabel": Multilabel,
    "per_position": PerPosition,
    "classification": Classification,
}


def tasks_to_try(model: Model, dataset: Dataset, options: Options) -> list[type[Task]]:
    if options.task:
        return [_TASKS[options.task]]
    return [task for task in _TASKS.values() if task.applies(model, dataset, options)]


def open_task(plan: TaskPlan) -> Task:
    return _TASKS[plan.name](plan)
