"""What the outputs of a model mean. Each task is one module, and nothing outside them asks what the task is."""

from genscore.child.tasks.classification import Classification
from genscore.child.tasks.regression import Regression
from genscore.child.tasks.task import Task
from genscore.contract.plan import TaskPlan
from genscore_schemas.options import Options

_TASKS: dict[str, type[Task]] = {"classification": Classification, "regression": Regression}


def choose_task(options: Options) -> type[Task]:
    return Classification if options.tolerance is None else Regression


def open_task(plan: TaskPlan) -> Task:
    return _TASKS[plan.name](plan)
