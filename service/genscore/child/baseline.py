"""A request's options describe its model. Fit them to a baseline, which may be a model of another kind."""

from genscore.child.feeding.columns import match_names
from genscore.child.runtime.model import Model
from genscore.child.score import Scorer
from genscore.child.tasks.classes import loose_key
from genscore_schemas.options import Options


def inherited_options(baseline: Model, model: Scorer) -> Options:
    options = model.plan.options
    changes: dict[str, object] = {"top_k": None}
    if options.output not in {output.name for output in baseline.outputs}:
        changes["output"] = None
    if options.threshold is not None:
        changes["task"] = "classification"
    if options.classes and _knows_the_classes(baseline, options.classes):
        changes["classes"] = None
    if any(each.shape and each.shape[each.batch_axis] for each in baseline.inputs):
        changes["batch_size"] = None
    if columns := _named_columns(baseline, model):
        changes |= {"features": columns, "ignore": []}
    return options.model_copy(update=changes)


def _knows_the_classes(baseline: Model, classes: list[str]) -> bool:
    """Classes listed as 0, 1, 2... are only positions, which `classes` gives their meaning."""
    own = next((output.classes for output in baseline.outputs if output.classes), [])
    return own != list(range(len(own))) and {loose_key(str(name)) for name in own} <= set(map(loose_key, classes))


def _named_columns(baseline: Model, model: Scorer) -> list[str] | None:
    """A baseline that names every column it takes may take fewer than the model, or others."""
    dataset = model.dataset
    if len(baseline.inputs) > 1:
        for columns in (dataset.features, [column for column in dataset.columns if column != dataset.label]):
            if len(named := match_names(baseline.inputs, tuple(columns))) == len(baseline.inputs):
                return [column.name for column in named.values()]
    return None
