"""A tagger's whole entities, counted as seqeval's default mode does. The sentence is the unit of each bound."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.class_rows import Answered, ClassTotals
from genscore.metrics.classes import F1_RATIO, PRECISION_RATIO, RECALL_RATIO, CountRatio
from genscore.metrics.metric import SHARE, ZERO_TO_ONE, Metric, Need, Statistic, changed

OUTSIDE = "O"
_TAG = re.compile(r"[BIES]-.+")
_ENTITIES = Need("classes that are O and tags such as B-PER and I-PER", lambda rows: rows.entities is not None)


def are_entity_tags(names: Sequence[str]) -> bool:
    """
    >>> are_entity_tags(["O", "B-PER", "I-PER"]), are_entity_tags(["A", "B", "O"])
    (True, False)
    """
    return OUTSIDE in names and len(names) > 1 and all(name == OUTSIDE or _TAG.fullmatch(name) for name in names)


def types_of(tags: Sequence[str]) -> list[str]:
    return sorted({tag[2:] for tag in tags if tag != OUTSIDE})


class _Spans(NamedTuple):
    """Entities, by the places of their first and last words among all words."""

    firsts: NDArray[np.intp]
    lasts: NDArray[np.intp]
    types: NDArray[np.intp]


def count_entities(tags: Sequence[str], labels: NDArray[np.integer], predictions: NDArray[np.integer]) -> ClassTotals:
    """Each count as `[sentences, types]`, from places in `tags` as `[sentences, words]`.

    A word with a negative label is passed over, and a negative prediction is outside any entity.

    >>> counts = count_entities(["O", "B-X", "I-X"], np.array([[1, 2, 0, 1]]), np.array([[1, 0, 0, 2]]))
    >>> [each.item() for each in counts]
    [1, 2, 2]
    """
    is_scored = labels >= 0
    sentences = np.nonzero(is_scored)[0]
    true, predicted = (_spans(tags, each[is_scored], sentences) for each in (labels, predictions))
    _, own, other = np.intersect1d(true.firsts, predicted.firsts, assume_unique=True, return_indices=True)
    found = own[(true.lasts[own] == predicted.lasts[other]) & (true.types[own] == predicted.types[other])]
    hits, width = _Spans(*(each[found] for each in true)), len(types_of(tags))

    def count(spans: _Spans) -> NDArray[np.intp]:
        cells = sentences[spans.firsts] * width + spans.types
        return np.bincount(cells, minlength=len(labels) * width).reshape(-1, width)

    return ClassTotals(count(hits), count(true), count(predicted))


def _spans(tags: Sequence[str], words: NDArray[np.integer], sentences: NDArray[np.intp]) -> _Spans:
    """An I or E goes on with the B or I before it, if that is of its type. Any other tag starts an entity."""
    tags = [*tags, OUTSIDE]  # for a prediction of -1
    numbers = {name: number for number, name in enumerate(types_of(tags))}
    types = np.array([numbers.get(tag[2:], -1) for tag in tags])[words]
    is_open, goes_on = (np.array([tag[0] in marks for tag in tags])[words] for marks in ("BI", "IE"))
    is_joined = np.zeros(len(words) + 1, bool)
    is_joined[1:-1] = is_open[:-1] & goes_on[1:] & (types[:-1] == types[1:]) & (sentences[:-1] == sentences[1:])
    firsts, lasts = (np.flatnonzero((types >= 0) & ~joined) for joined in (is_joined[:-1], is_joined[1:]))
    return _Spans(firsts, lasts, types[firsts])


def _of_entities(of: CountRatio, rows: Answered, entity_type: str | None) -> Statistic | None:
    assert rows.entities is not None
    entities = replace(rows, classes=rows.entity_types, cells=rows.entities)
    if entity_type is None:
        return of.pooled(entities)
    entities = replace(entities, positive=rows.entity_types.index(entity_type))
    found = of.of_positive_class(entities)
    return found if of is PRECISION_RATIO else changed(found, rests_on=entities.positive_size)


def entity_precision(rows: Answered, entity_type: str | None = None) -> Statistic | None:
    """predicted entities whose words and type are a label's / predicted entities

    >>> PRECISION_RATIO.value(true_positives=1, labelled=2, predicted=4)
    0.25
    """
    return _of_entities(PRECISION_RATIO, rows, entity_type)


def entity_recall(rows: Answered, entity_type: str | None = None) -> Statistic | None:
    """labelled entities that are predicted with just their words and type / labelled entities

    >>> RECALL_RATIO.value(true_positives=1, labelled=2, predicted=4)
    0.5
    """
    return _of_entities(RECALL_RATIO, rows, entity_type)


def entity_f1(rows: Answered, entity_type: str | None = None) -> Statistic | None:
    """2 entities that are found / (labelled + predicted)

    >>> F1_RATIO.value(true_positives=1, labelled=1, predicted=4)
    0.4
    """
    return _of_entities(F1_RATIO, rows, entity_type)


ENTITY_F1 = Metric(
    "entity_f1",
    "entity F1",
    ZERO_TO_ONE,
    higher_is_better=True,
    needs=(_ENTITIES,),
    compute=entity_f1,
    undefined="no such entity is labelled or predicted",
    by_class=True,
    parameter="entity_type",
)
ENTITY_PRECISION = replace(
    ENTITY_F1,
    name="entity_precision",
    title="entity precision",
    range=SHARE,
    compute=entity_precision,
    undefined="no such entity is predicted",
)
ENTITY_RECALL = replace(
    ENTITY_PRECISION,
    name="entity_recall",
    title="entity recall",
    compute=entity_recall,
    undefined="no such entity is labelled",
)
OF_ENTITIES = (ENTITY_F1, ENTITY_PRECISION, ENTITY_RECALL)
