"""Decide what an output means, from the graph, the request and its shape: never from what scores best."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.tasks.classes import Source, loose_key
from genscore.child.tasks.decoding import Cut, Decoder, HighestScore, Label, Number
from genscore.child.tasks.outputs import Reading
from genscore.errors import GenscoreError, listed, quoted
from genscore.options import tolerance_required
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Meaning:
    decoder: Decoder
    classes: Sequence[str] = ()
    source: Source = "open"
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()


def decide_meaning(
    reading: Reading, result: NDArray[Any], second: NDArray[Any] | None, options: Options, folders: Sequence[str] | None
) -> Meaning:
    """`result` and `second` are what the model gave for a sample of rows."""
    _refuse_several_answers(reading, result, options)
    if options.tolerance is not None:
        if result.dtype.kind == "O":
            raise _misfit("tolerance", f"the output {quoted(reading.output.name)} is text")
        return Meaning(Number())
    classifies = options.task or options.classes or options.threshold is not None
    if reading.output.from_regressor and not classifies:
        raise tolerance_required("The model is a regressor.")
    decoder, own = _read_label(reading, second, options) if reading.is_label else _read_scores(reading, result, options)
    _check_top_k(options.top_k, decoder, own, second if reading.is_label else result)
    findings = _doubts(reading, decoder, result, second, options)
    if options.classes:
        return Meaning(decoder, _renamed(own or (), options.classes), "named", findings)
    if own is None or own != _indices(len(own)):
        return Meaning(decoder, own or (), "named" if own else "open", findings)
    if folders and len(folders) == len(own) and not all(isinstance(loose_key(name), Decimal) for name in folders):
        return Meaning(decoder, folders, "named", findings, ["The class folders, sorted, name the model's classes."])
    might_regress = isinstance(decoder, Cut) and result.shape[1] == 1 and not classifies
    source: Source = "numbered" if reading.classes else "single_score" if might_regress else "indices"
    return Meaning(decoder, own, source, findings)


def _refuse_several_answers(reading: Reading, result: NDArray[Any], options: Options) -> None:
    regresses = options.tolerance is not None or (reading.output.from_regressor and options.task is None)
    if result.shape[1] > 1 and (regresses or reading.is_label):
        raise GenscoreError(
            "model_unsupported",
            f"The model's output {quoted(reading.output.name)} gives {result.shape[1]} answers per row. "
            "Several targets or several labels per row cannot be scored.",
            "Export one model or one output for each target. If these are class scores, leave tolerance out.",
        )


def _read_label(reading: Reading, scores: NDArray[Any] | None, options: Options) -> tuple[Decoder, list[str] | None]:
    if options.threshold is not None:
        raise _misfit("threshold", f"the output {quoted(reading.output.name)} is a label, not a score")
    own = reading.classes
    if own is None and reading.output.decided_from and scores is not None:
        own = _indices(max(2, scores.shape[1]))
    elif own is None and options.classes:
        own = _indices(len(options.classes))
    return Label(own), own


def _read_scores(reading: Reading, scores: NDArray[Any], options: Options) -> tuple[Decoder, list[str]]:
    width, name = scores.shape[1], quoted(reading.output.name)
    own = reading.classes or _indices(max(2, width))
    if len(own) != max(2, width):
        raise _misfit("output", f"{name} has {width} scores for the model's {len(own)} classes")
    if width == 1:
        default = 0.5 if reading.output.is_probability else 0.0
        return Cut(default if options.threshold is None else options.threshold), own
    if options.threshold is None:
        return HighestScore(), own
    if width > 2 or not _are_probabilities(scores):
        raise _misfit("threshold", f"{name} is neither a single score nor the probabilities of two classes")
    return Cut(options.threshold), own


def _check_top_k(k: int | None, decoder: Decoder, own: list[str] | None, scores: NDArray[Any] | None) -> None:
    if k is None:
        return
    if isinstance(decoder, Cut) or own is None or scores is None or scores.shape[1] != len(own):
        raise _misfit("top_k", "the model does not give a score for each class")
    if k > len(own):
        raise _misfit("top_k", f"the model has only {len(own)} classes")


def _renamed(own: Sequence[str], classes: list[str]) -> list[str]:
    hint = "List one label for each of the model's classes, in the model's order, by repeating the field classes."
    if len(classes) != len(own):
        raise GenscoreError("class_mismatch", f"classes has {len(classes)} labels for {len(own)} classes.", hint)
    if len(set(classes)) < len(classes):
        raise GenscoreError("invalid_request", f"classes names a label twice: {listed(classes)}.", hint)
    own_keys, keys = [loose_key(name) for name in own], [loose_key(name) for name in classes]
    if own != _indices(len(own)) and keys != own_keys and set(keys) == set(own_keys):
        raise GenscoreError(
            "class_mismatch",
            f"The model names its classes {listed(own)}, and classes puts them in another order.",
            "Leave classes out: the model's own order is used.",
        )
    return classes


def _doubts(
    reading: Reading, decoder: Decoder, result: NDArray[Any], second: NDArray[Any] | None, options: Options
) -> list[Finding]:
    name, doubts = quoted(reading.output.name), {}
    if decoder == Cut(0.0) and options.threshold is None and (result >= 0).all() and result.dtype.kind != "b":
        if ((result > 0) & (result != 1)).any() and (result.dtype.kind != "f" or (result <= 1).all()):
            doubts["threshold_doubtful"] = (
                f"The graph does not end in a sigmoid, so {name} was cut at 0, yet its first values look like "
                "probabilities. If they are, set threshold to 0.5."
            )
    elif isinstance(decoder, HighestScore) and second is not None and second.shape[1] == 1:
        by_score, by_label = decoder(result, None).values, Label(reading.classes)(second, result)
        if by_label.names is None and (by_score != by_label.values).any():
            doubts["outputs_disagree"] = (
                f"The highest score in {name} does not always name the class in the model's own label output. "
                "Leave output out to score the label."
            )
    return [Finding(code=code, severity="warning", message=message) for code, message in doubts.items()]


def _are_probabilities(scores: NDArray[Any]) -> bool:
    rows = scores[~np.isnan(scores).any(axis=1)]
    return bool((rows >= -1e-3).all() and np.allclose(rows.sum(axis=1), 1, atol=1e-2))


def _indices(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def _misfit(option: str, reason: str) -> GenscoreError:
    return GenscoreError(
        "invalid_request", f"{option} does not apply: {reason}.", f"Leave {option} out, or choose another output."
    )
