"""What the tasks share that can score an embedder: its cosine for each pair of texts, and how far two are apart."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.embedders import find_embedding
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.outputs import OutputChoice, choose_output
from genscore.child.tasks.task import Sample
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, private, quoted
from genscore.metrics.agreement import cosines_between
from genscore.metrics.rows import Floats
from genscore_schemas.options import Options, Task


def choose_scores(model: Model, options: Options) -> OutputChoice:
    """An embedder's vectors, or else what a classifier or a regressor would be read by."""
    if embedding := find_embedding(model, options):
        options = options.model_copy(update={"output": embedding.output})
    return choose_output(model, options, numeric=False)


def plan_vectors(task: Task, sample: Sample, options: Options) -> TaskPlan | None:
    """None unless the model is an embedder."""
    if find_embedding(sample.model, options) is None:
        return None
    _, texts, length = sample.result.shape
    if texts == 1 and (task == "ranking" or not options.labels_from):
        alone = "" if task == "ranking" else f" To hold one embedder to another, set {blamed('labels_from')}=baseline."
        raise GenscoreError(
            "input_mismatch",
            "The model is an embedder, which scores a row by the cosine between two texts, and it was given one.",
            f"Set {blamed('text')} to the two columns. One of them may be that of query.{alone}",
        )
    prediction = "the cosine between the two texts' vectors" if texts == 2 else "the text's vector"
    return TaskPlan(name=task, prediction=prediction, output=sample.choice.output.name, vector_length=length)


def plan_number(task: Task, sample: Sample) -> TaskPlan:
    output, shape = sample.choice.output.name, sample.result.shape[1:]
    if shape != (1,) or sample.result.dtype.kind == "O":
        raise GenscoreError(
            "model_unsupported",
            f"For each row, the output {quoted(output)} has the shape {private(list(shape))}, and is no score.",
            f"Choose another {blamed('output')}. For an embedder, send its tokenizer.json and set {blamed('pooling')}.",
        )
    return TaskPlan(name=task, prediction="the number itself", output=output)


def score_columns(plan: TaskPlan, results: Results) -> Columns:
    """`score` for each row that has one, and the `vectors` where another model's are to meet them."""
    result = results[plan.output]
    if plan.vector_length is None:
        return {"score": result[:, 0].astype(np.promote_types(result.dtype, np.float32))}
    columns = {"score": (result[:, 0].astype(np.float64) * result[:, 1]).sum(axis=1)} if result.shape[1] == 2 else {}
    return columns | {"vectors": result} if plan.is_compared else columns


def cosines_with(plan: TaskPlan, scored: ScoredRows, others: ScoredRows | None) -> Floats | None:
    """For each row, the mean over its texts. None unless both models are embedders with vectors of one length."""
    if others is None or "vectors" not in scored or "vectors" not in others:
        return None
    if scored.block("vectors", slice(1)).shape != others.block("vectors", slice(1)).shape:
        return None

    def of_block(place: slice) -> NDArray[np.float64]:
        own, other = (each.block("vectors", place) for each in (scored, others))
        shape = len(own), -1, plan.vector_length or 0
        return np.asarray(cosines_between(own.reshape(shape), other.reshape(shape)).mean(axis=1))

    return np.concatenate(list(map(of_block, scored.places())))


def cosines_with_their_mean(scored: ScoredRows) -> Floats:
    """For rows of one text. Some embedders put all texts close together, so that one vector is near every one."""
    total = np.sum([block.sum(axis=0, dtype=np.float64) for _, block in scored.blocks("vectors")], axis=0)
    direction = total / (np.linalg.norm(total) or 1)
    return np.concatenate([cosines_between(block, direction).ravel() for _, block in scored.blocks("vectors")])
