"""The baseline's options. Unless it has its own, they are the model's, fitted to a model of another kind."""

from collections.abc import Iterable

import numpy as np

from genscore.child.datasets import Categories, Column, Dataset, Values
from genscore.child.feeding.columns import match_names
from genscore.child.feeding.idle_options import idle_options
from genscore.child.graph.companions import PREPROCESSOR_CONFIG
from genscore.child.runtime.model import Model
from genscore.child.score import Scorer
from genscore.child.tasks.classes import loose_key
from genscore.files import POOLING_CONFIG
from genscore.options import own_options_of_baseline
from genscore_schemas.options import BASELINE_OPTIONS, OPTIONS, Options

_TEXTS_TO_JUDGE_A_COLUMN = 100
_WORDS_OF_A_SENTENCE = 3
_OF_THE_PREPROCESSOR = ("divide_by", "mean", "std", "resize", "crop", "size", "interpolation")


def options_for_baseline(baseline: Model, model: Scorer) -> Options:
    options, task = model.plan.options, model.plan.task
    changes: dict[str, object] = {"top_k": None, "choose_threshold": None}
    # Without labels, the baseline says what the answers are, whatever the model's files claim.
    if not options.labels_from and (task.class_origin != "single_score" or options.cuts_scores):
        changes["task"] = task.name
    if options.baseline_options is not None:
        return own_options_of_baseline(options).model_copy(update=changes)
    if options.output not in {output.name for output in baseline.outputs}:
        changes["output"] = None
    if options.classes and _knows_the_classes(baseline, options.classes):
        changes["classes"] = None
    if options.pooling and POOLING_CONFIG in baseline.companions:
        changes["pooling"] = None
    if any(each.shape and each.shape[each.batch_axis] for each in baseline.inputs):
        changes["batch_size"] = None
    if columns := _named_columns(baseline, model):
        changes |= {"features": columns, "ignore": []}
    return options.model_copy(update=changes)


def inherited_names(request: Options, baseline: Scorer) -> list[str]:
    """The options that were written for the model, and that could now feed or read the baseline wrongly."""
    if request.baseline_options is not None:
        return []
    options, dataset, fed = baseline.plan.options, baseline.dataset, baseline.plan.feeding.columns
    given = request.given(name for name in BASELINE_OPTIONS if OPTIONS[name].scope != "runtime")
    idle = idle_options(baseline.plan.feeding, dataset)
    inherited = [name for name, value in given.items() if getattr(options, name) is value and name not in idle]
    if request.labels_from:  # A copy is fed like its original, unless that overrules the original's own files.
        of_pixels = _OF_THE_PREPROCESSOR if PREPROCESSOR_CONFIG in baseline.model.companions else ()
        return [name for name in inherited if name in ("max_length", *of_pixels)]
    with_a_role = {
        *dataset.labels,
        dataset.id,
        dataset.query,
        dataset.baseline,
        dataset.baseline_score,
        *dataset.optional,
    }
    columns = [column for column in dataset.columns if column.name in fed or column not in with_a_role]
    left_out = [column for column in columns if column.name not in fed]
    # Choosing columns misfeeds the baseline only if the file has others, or another order, that it may be built for.
    could_misfeed = {
        "features": lambda: fed != [column.name for column in columns],
        "ignore": lambda: not options.features and any(map(_are_measurements, _first_cells(dataset, left_out))),
        "text": lambda: any(map(_are_sentences, _first_cells(dataset, left_out))),
    }
    return [name for name in inherited if name not in could_misfeed or could_misfeed[name]()]


def _first_cells(dataset: Dataset, columns: list[Column]) -> Iterable[Values]:
    blocks = (decode() for decode in dataset.typed(columns)) if columns else ()
    return next((block.values() for block in blocks if block is not None), [])


def _are_measurements(cells: Values) -> bool:
    """Ids, years and folds, which are what people ignore, are whole numbers."""
    return not isinstance(cells, Categories) and bool((np.ceil(cells) > cells).any())


def _are_sentences(cells: Values) -> bool:
    texts = cells.values[:_TEXTS_TO_JUDGE_A_COLUMN] if isinstance(cells, Categories) else []
    sentences = [text for text in texts if sum(map(str.isalpha, text.split())) >= _WORDS_OF_A_SENTENCE]
    return 2 * len(sentences) > len(texts)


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
