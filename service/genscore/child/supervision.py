"""Keep a pipeline from choosing what its model is fed, or which answers it is judged on, against its policy."""

from genscore.child.datasets import Dataset
from genscore.child.tasks.classes import loose_key
from genscore.contract.feeds import Feeding
from genscore.contract.plan import Plan
from genscore.errors import GenscoreError, blamed, listed
from genscore.gate.conditions import is_limited
from genscore.metrics.agreement import COSINE
from genscore.metrics.similarity import SPEARMAN
from genscore_schemas.options import Options


def refuse_forbidden_columns(own: Dataset, ruled: Dataset, feeding: Feeding) -> None:
    """`ruled` is the holdout as the policy's own options read it. That decides what each column is for."""
    if _names_of_labels(own) != _names_of_labels(ruled):
        raise GenscoreError(
            "invalid_request",
            f"These options make {listed(_names_of_labels(own))} the label, "
            f"but the policy's is {listed(_names_of_labels(ruled))}.",
            f"Do not name the label in {blamed('features')}, {blamed('text')} or {blamed('ignore')}.",
        )
    allowed = {column.name for column in (*ruled.features, *ruled.texts) if column != ruled.weight}
    if forbidden := [name for name in feeding.columns if name not in allowed]:
        raise GenscoreError(
            "input_mismatch",
            f"The model would be fed {listed(forbidden)}, which the policy keeps from every model.",
            f"Train it without. It may take {listed([c.name for c in ruled.columns if c.name in allowed], 60)}; "
            f"list its own in {blamed('features')}.",
        )


def refuse_chosen_answers(plan: Plan, holdout: Dataset, policy: Options) -> None:
    """A model's options and files can take pixels out of the masks, or have classes judged as degrees of likeness."""
    is_asked_for = policy.task or policy.labels_from or is_limited(SPEARMAN, policy) or is_limited(COSINE, policy)
    if plan.task.name == "similarity" and not is_asked_for:
        raise GenscoreError(
            "invalid_request",
            "The model is an embedder, and the policy does not ask for one.",
            f"Send a model that predicts the labels, or have an admin set {blamed('task')}=similarity in the policy.",
        )
    is_cropped = any(feed.pixels and feed.pixels.crop for feed in plan.feeding.feeds)
    if holdout.label.is_media and is_cropped and not policy.crop:
        raise GenscoreError(
            "invalid_request",
            "The pictures would be cropped, and their masks with them, so the model would be judged on fewer pixels.",
            f"Leave {blamed('crop')} and do_center_crop out, or have an admin set crop in the policy.",
        )
    if plan.task.reduces_labels and loose_key(policy.ignore_label) != 0:
        raise GenscoreError(
            "invalid_request",
            "The model's do_reduce_labels would leave the masks' class 0 unscored, and the policy scores it.",
            f"Turn it off, or have an admin set {blamed('ignore_label')} to 0 in the policy.",
        )


def _names_of_labels(dataset: Dataset) -> list[str]:
    return [column.name for column in dataset.labels]
