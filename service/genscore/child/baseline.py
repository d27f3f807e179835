"""The baseline's options. Unless it has its own, they are the model's, fitted to a model of another kind."""

from genscore.child.feeding.columns import match_names
from genscore.child.runtime.model import Model
from genscore.child.score import Scorer
from genscore.child.tasks.classes import loose_key
from genscore.options import own_options_of_baseline
from genscore_schemas.options import FEEDING_OPTIONS, READING_OPTIONS, Options


def options_for_baseline(baseline: Model, model: Scorer) -> Options:
    options, task = model.plan.options, model.plan.task
    changes: dict[str, object] = {"top_k": None}
    if task.class_origin != "single_score" or options.threshold is not None:
        changes["task"] = task.name
    if options.baseline_options is not None:
        return own_options_of_baseline(options).model_copy(update=changes)
    if options.output not in {output.name for output in baseline.outputs}:
        changes["output"] = None
    if options.classes and _knows_the_classes(baseline, options.classes):
        changes["classes"] = None
    if any(each.shape and each.shape[each.batch_axis] for each in baseline.inputs):
        changes["batch_size"] = None
    if columns := _named_columns(baseline, model):
        changes |= {"features": columns, "ignore": []}
    return options.model_copy(update=changes)


def inherited_names(request: Options, baseline: Options) -> list[str]:
    """The options that were written for the model, and that now change how the baseline is fed or read."""
    if request.baseline_options is not None:
        return []
    names = [name for name in (*FEEDING_OPTIONS, *READING_OPTIONS) if getattr(request, name) is not None]
    return [name for name in names if getattr(baseline, name) is getattr(request, name)]


def _knows_the_classes(baseline: Model, classes: list[str]) -> bool:
    """Classes listed as 0, 1, 2... are only positions, which `classes` gives their meaning."""
    own = next((output.classes for output in baseline.outputs if output.classes), [])
    if own == list(range(len(own))):
        own = list(baseline.class_names or ())
    return bool(own) and {loose_key(str(name)) for name in own} <= set(map(loose_key, classes))


def _named_columns(baseline: Model, model: Scorer) -> list[str] | None:
    """A baseline that names every column it takes may take fewer than the model, or others."""
    dataset = model.dataset
    if baseline.has_named_inputs:
        for columns in (dataset.features, [column for column in dataset.columns if column not in dataset.labels]):
            if len(named := match_names(baseline.inputs, tuple(columns))) == len(baseline.inputs):
                return [column.name for column in named.values()]
    return None
