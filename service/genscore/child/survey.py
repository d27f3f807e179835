"""Read a policy's holdout without a model, so that its faults show when it is stored, and not in the first pipeline."""

from collections.abc import Iterator, Sequence
from operator import call

from genscore.child.datasets import Batch, Categories, DataOptions, Dataset, open_dataset
from genscore.child.feeding.batches import Selection, batch_chunks, no_rows
from genscore.child.runtime.streams import Workers
from genscore.child.tasks.classes import is_number, loose_key
from genscore.contract.requests import Survey, SurveyRequest
from genscore.errors import GenscoreError, blamed, listed, quoted
from genscore.gate.conditions import conditions_of
from genscore.metrics.entities import OF_ENTITIES, OUTSIDE
from genscore.sandbox import usable_cores
from genscore_schemas.options import Options, asked_task


def survey(request: SurveyRequest, progress: object) -> Survey:
    options = request.options
    opening = open_dataset(request.holdout, DataOptions.of(options), "holdout", request.images)
    with opening as dataset, Workers(usable_cores()) as workers:
        _refuse_weight_as_feature(dataset, options)
        unseen, rows = _named_classes(dataset, options), 0
        if dataset.label.is_media:  # masks can be read only once a model has said how to resize them
            rows = dataset.estimate_rows()
        else:
            for batch in _labelled(dataset, options, workers):
                rows += len(batch.sources)
                if unseen and isinstance(batch.labels, Categories):
                    unseen = _not_among(batch.labels.values, unseen)
    if not rows:
        raise no_rows()
    if unseen:
        raise GenscoreError(
            "class_mismatch",
            f"The policy names the class {listed(unseen)}, and no label of the holdout is spelled so.",
            f"In {blamed('require')} and {blamed('positive_class')}, call a class what the labels call it. "
            "A model's own names do not count, since its author could move them.",
        )
    return Survey(rows=rows)


def _labelled(dataset: Dataset, options: Options, workers: Workers) -> Iterator[Batch]:
    """The labels, with the ids, weights, groups and slices."""
    is_numeric = asked_task(vars(options)) in ("regression", "ranking", "similarity")
    selection = Selection(tensors=(), numeric_label=is_numeric, several_labels=bool(dataset.label_shape))
    return filter(None, workers.in_order(call, batch_chunks(dataset, selection), ahead=1))


def _named_classes(dataset: Dataset, options: Options) -> list[str]:
    """Those that must be among the labels. In an array of labels, a number may be a position."""
    if not dataset.labels:
        return []
    # Only the labels' own tags say where an entity starts.
    limited = [OUTSIDE if each.measure in OF_ENTITIES else each.class_label for each in conditions_of(options)]
    named = [options.positive_class, *(options.mean_over or []), *limited]
    names = [name for name in named if name is not None and not (dataset.label_shape and is_number(name))]
    tags = [column.name for column in dataset.labels] if options.labels else []
    return _not_among([*tags, *dataset.label.class_names, *(options.classes or [])], names)


def _not_among(labels: Sequence[str], names: list[str]) -> list[str]:
    keys = set(map(loose_key, labels))
    return [name for name in names if loose_key(name) not in keys]


def _refuse_weight_as_feature(dataset: Dataset, options: Options) -> None:
    if options.features and dataset.weight and dataset.weight in dataset.features:
        raise GenscoreError(
            "invalid_request",
            f"{blamed('features')} names {quoted(dataset.weight.name)}, the weight, which no policy feeds to a model.",
            "Take it out. If the model does take those values, give them a column of their own.",
        )
