"""How a champion is fed and read. Fed as its challenger is, it could lose to a worse model."""

from collections.abc import Mapping
from typing import Any, Self

from genscore.gate.conditions import conditions_of, task_asked_for
from genscore_schemas.base import Digest, Schema
from genscore_schemas.options import BASELINE_OPTIONS, GATE_LIMITS, Options, in_scope, needing
from genscore_schemas.report import Report


class OwnOptions(Schema):
    """The options that feed and read one model, and the data that they were written for."""

    values: dict[str, Any]
    holdout: Digest
    roles: dict[str, Any]
    """The options that gave its other columns their roles."""
    columns: list[str]
    """Those that it was fed there, if they are known."""

    @classmethod
    def among(cls, options: Mapping[str, Any], holdout: str, report: Report | None = None) -> Self:
        """From all the options of an evaluation in which it was the model."""
        values = {name: value for name, value in options.items() if name in BASELINE_OPTIONS}
        values |= chosen_options(report) if report else {}
        values.setdefault("ignore", [])  # or it would lose the columns that only its challenger leaves out
        return cls(values=values, holdout=holdout, roles=_roles(options), columns=columns_fed(report) if report else [])

    @classmethod
    def of_a_policys_champion(cls, policy: Mapping[str, Any], holdout: str) -> Self:
        """For one that a policy with these options brings along."""
        own = policy.get("baseline_options", {name: policy[name] for name in BASELINE_OPTIONS if name in policy})
        ignored = [name for name in policy.get("ignore", []) if name not in own.get("features", [])]
        return cls(values={"ignore": ignored, **own}, holdout=holdout, roles=_roles(policy), columns=[])

    def under(self, policy: Mapping[str, Any], holdout: str) -> dict[str, Any]:
        """Its `baseline_options` under a policy with these options and this holdout.

        Other data may have more columns, fewer, or another order, so there it gets its own by name.
        """
        if (holdout, _roles(policy)) == (self.holdout, self.roles) or not self.columns:
            return self.values
        carried = {name: value for name, value in self.values.items() if name != "ignore"}
        return {"features": self.columns, **carried}


def _roles(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in in_scope("data") if name in options and name not in BASELINE_OPTIONS}


def chosen_options(report: Report) -> dict[str, float]:
    """What the gate has chosen for the model, which passed only with that."""
    threshold = report.interpretation.chosen_threshold
    return {} if threshold is None else {"threshold": threshold}


def columns_fed(report: Report) -> list[str]:
    return list(dict.fromkeys(column for each in report.interpretation.inputs for column in each.columns))


def comparisons(options: Options) -> dict[str, float]:
    """The limits of the checks that need a baseline, by name."""
    return {condition.name: condition.limit for condition in conditions_of(options) if condition.needs_baseline}


def without_comparisons(options: Options) -> Options:
    """For a model that has no champion to be compared with."""
    compared = comparisons(options)
    return without_checks(options, {*needing("baseline"), *compared})


def without_checks(options: Options, names: set[str]) -> Options:
    """`names` are those of options, or the texts of conditions."""
    values = options.model_dump(exclude_unset=True, exclude={*names, "require"})
    if conditions := [text for text in options.require if text.strip() not in names]:
        values["require"] = conditions
    if options.task is None and (task := task_asked_for(options.require)):
        values["task"] = task  # the condition that said so may be gone
    if not conditions and not values.keys() & set(GATE_LIMITS):
        values.pop("strict", None)  # which needs a gate
    return Options.model_validate(values)
