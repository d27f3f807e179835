"""How the baseline version is fed and read. Fed as its challenger is, it could lose to a worse model."""

from collections.abc import Mapping, Sequence
from typing import Any

from genscore.errors import NotFoundError
from genscore.files import model_digest
from genscore.jobs.evaluations import Evaluations
from genscore.storage.jobs import Job
from genscore.storage.uploads import Upload
from genscore_api.mlflow.outcomes import EVALUATION_TAG
from genscore_api.mlflow.policy import Policy
from genscore_schemas.options import BASELINE_OPTIONS, Options
from genscore_schemas.report import Report


def with_baselines_own(
    evaluations: Evaluations, policy: Policy, tags: Mapping[str, str], files: Sequence[Upload]
) -> Options:
    """The policy's options, with those that the baseline was judged with as `baseline_options`.

    `tags` and `files` are the baseline's. The policy's own `baseline_options` were written for one champion and
    stay when the next is promoted, so they count only for a baseline that was not judged on this holdout.
    """
    options, holdout = policy.options, policy.files["holdout"]
    job = _judging_of(evaluations, tags)
    judged_with: dict[str, Any] | None
    if job is None:
        judged_with = evaluations.options_of(model_digest([file.finish() for file in files]), holdout)
    elif job.files["holdout"][0].digest != holdout and options.baseline_options is not None:
        judged_with = None
    else:
        judged_with = job.options
    if judged_with is None:
        return options
    own = {name: value for name, value in judged_with.items() if name in BASELINE_OPTIONS}
    own.setdefault("ignore", [])  # or it would lose the columns that only its challenger leaves out
    if job and job.files["holdout"][0].digest != holdout:
        own = _for_another_holdout(own, job.result_as(Report), options.ignore)
    return options.model_copy(update={"baseline_options": own})


def _for_another_holdout(own: dict[str, Any], report: Report, now_ignored: list[str]) -> dict[str, Any]:
    """The baseline's `ignore` was written for other columns than this holdout may have."""
    carried = {name: value for name, value in own.items() if name != "ignore"}
    if own.get("features"):
        return carried  # it then inherits the policy's ignore, less those features
    fed = list(dict.fromkeys(column for each in report.interpretation.inputs for column in each.columns))
    if fed and set(own["ignore"]) - set(now_ignored):
        # Such a column is either gone, and cannot be named, or is a feature of the challenger alone.
        return carried | {"features": fed}
    # Without a column of its own, the baseline could be fed a new one in its place.
    kept = {column.strip().casefold() for column in fed}
    return carried | {"ignore": [name for name in now_ignored if name.strip().casefold() not in kept]}


def _judging_of(evaluations: Evaluations, tags: Mapping[str, str]) -> Job | None:
    """The evaluation that a version's tag names, unless it failed or has been deleted."""
    try:
        job = evaluations.job(tags.get(EVALUATION_TAG, ""))
    except NotFoundError:
        return None
    return job if job.status == "succeeded" else None
