"""What the outputs of a model mean. Each task of `genscore.tasks` has a module of its name here, with a `TASK`."""

from importlib import import_module
from typing import Any

from genscore.child.datasets import Dataset
from genscore.child.runtime.model import Model
from genscore.child.tasks.task import Task
from genscore.contract.plan import TaskPlan
from genscore.tasks import TASKS
from genscore_schemas.options import Options

_TASKS: dict[str, type[Task[Any]]] = {name: import_module(f"{__name__}.{name}").TASK for name in TASKS}


def tasks_to_try(model: Model, dataset: Dataset, options: Options) -> list[type[Task[Any]]]:
    if options.task:
        return [_TASKS[options.task]]
    return [task for task in _TASKS.values() if task.applies(model, dataset, options)]


def open_task(plan: TaskPlan, options: Options) -> Task[Any]:
    return _TASKS[plan.name](plan, options)
